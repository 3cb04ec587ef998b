# cv.glmnet on the problem in a folder; writes the cross-validated MSE at each penalty.
args <- commandArgs(TRUE)
samples <- read.csv(file.path(args[1], "samples.csv"))
lambda <- scan(file.path(args[1], "lambda.txt"), quiet = TRUE)
path <- file.path(args[1], "betas.f32")
x <- readBin(path, "double", file.size(path) / 4, size = 4)
dim(x) <- c(nrow(samples), length(x) / nrow(samples))
fit <- glmnet::cv.glmnet(x, samples$age, alpha = 0.5, lambda = lambda, foldid = samples$fold)
write(fit$cvm, args[2], ncolumns = 1)
