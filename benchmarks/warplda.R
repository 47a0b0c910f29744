# For peers.py: WarpLDA, as text2vec has it, on a file with one document in each line.
# Arguments: that file, the output, topics, alpha, beta, sweeps. Prints the seconds of training.
suppressMessages(library(text2vec))
given <- commandArgs(trailingOnly = TRUE)
numbers <- as.numeric(given[3:6])
documents <- itoken(strsplit(readLines(given[1], encoding = "UTF-8"), " "), progressbar = FALSE)
counts <- create_dtm(documents, vocab_vectorizer(create_vocabulary(documents)))
lgr::get_logger("text2vec")$set_threshold("warn")
set.seed(1)
model <- LDA$new(numbers[1], doc_topic_prior = numbers[2], topic_word_prior = numbers[3])
seconds <- system.time(
  model$fit_transform(
    counts,
    n_iter = numbers[4], convergence_tol = -1, n_check_convergence = numbers[4], progressbar = FALSE
  )
)[["elapsed"]]
by_topic <- model$components
cells <- which(by_topic > 0, arr.ind = TRUE)
lines <- paste(colnames(by_topic)[cells[, 2]], cells[, 1] - 1, by_topic[cells])
writeLines(lines, given[2], useBytes = TRUE)
cat(seconds, "\n")
