"""What the report and the page of trends share: the filling of a template, styles and scripts."""
