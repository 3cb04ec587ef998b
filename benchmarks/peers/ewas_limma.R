# limma on the uncompressed matrix in a folder. It writes the unmoderated t of age too, for comparison.
folder <- commandArgs(TRUE)[1]
samples <- read.csv(file.path(folder, "samples.csv"))
path <- file.path(folder, "betas.f32")
x <- matrix(readBin(path, "double", file.size(path) / 4, size = 4), ncol = nrow(samples), byrow = TRUE)
seconds <- system.time(fit <- limma::eBayes(limma::lmFit(x, model.matrix(~ age + sex, samples))))[["elapsed"]]
write(round(seconds, 1), file.path(folder, "limma.seconds"))
table <- limma::topTable(fit, "age", Inf, sort.by = "none")
table$t <- fit$coefficients[, "age"] / fit$stdev.unscaled[, "age"] / fit$sigma
write.csv(table, file.path(folder, "limma.csv"))
