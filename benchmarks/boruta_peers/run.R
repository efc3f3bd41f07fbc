# Fit R's Boruta, and print the seconds of the fit followed by each feature's decision.
#
#     Rscript run.R TABLE.csv SEED THREADS
#
# The last column of the table is the class.
suppressMessages(library(Boruta))
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[1], colClasses = "numeric")
set.seed(as.integer(arguments[2]))
timing <- system.time(
  result <- Boruta(table[-ncol(table)], factor(table[[ncol(table)]]), num.threads = as.integer(arguments[3]))
)
cat(timing[["elapsed"]], tolower(as.character(result$finalDecision)), "\n")
