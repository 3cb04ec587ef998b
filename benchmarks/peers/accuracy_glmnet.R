# cv.glmnet's out-of-fold mean absolute error on a cohort's folds: the better of plain and transformed age.
folder <- commandArgs(TRUE)[1]
samples <- read.csv(file.path(folder, "samples.csv"), colClasses = c(sample_id = "character"))
x <- t(read.csv(file.path(folder, "betas.csv.gz"), row.names = 1, check.names = FALSE))[samples$sample_id, ]
age <- samples$age
error <- function(target, to_years) {
  set.seed(1)
  for (fold in unique(samples$fold)) {
    train <- samples$fold != fold
    filled <- ifelse(is.na(x), rep(colMeans(x[train, ], na.rm = TRUE), each = nrow(x)), x)
    filled[is.na(filled)] <- 0
    fit <- glmnet::cv.glmnet(filled[train, ], target[train], alpha = 0.5)
    age[!train] <- to_years(predict(fit, filled[!train, ], s = "lambda.min"))
  }
  mean(abs(age - samples$age))
}
transformed <- ifelse(age <= 20, log((age + 1) / 21), (age - 20) / 21)
cat(min(error(age, identity), error(transformed, function(t) ifelse(t <= 0, 21 * exp(t) - 1, 21 * t + 20))))
