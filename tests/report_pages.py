"""What the browser tests of the report share."""

from mlptm_spark import ReportSettings, report

MARKUP = "<a/href=x><img/src=x>"


def report_of(model):
    page = model.parent / "report.html"
    report(None, ReportSettings(model=model, output=page))
    return page


def selected(page):
    return int(page.inner_text("#topic-title").split()[1])


def listed(page):
    """The ids of the topics whose rows are shown, from the top."""
    return list(
        map(int, page.locator("#topics [aria-selected] > :first-child").all_text_contents())
    )


def focused(page):
    return page.evaluate("document.activeElement.id")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def search(page, query):
    """The topics that it finds, by id."""
    page.fill("#search", query)
    return sorted(listed(page))
