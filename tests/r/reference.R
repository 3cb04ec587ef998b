# Simulates the inputs in this folder and writes R's answers beside them: Rscript reference.R
suppressMessages({library(ape); library(nlme); library(MASS); library(phytools); library(quadprog); library(cluster)})
set.seed(7)
save <- function(table, name, ...) write.csv(table, paste0(name, ".csv"), quote = FALSE, ...)

tree <- rcoal(16, tip.label = paste0("b", 1:16))
write.tree(tree, "tree.nwk")
write.nexus(tree, file = "tree.nex")
writeLines(grep("R-package", readLines("tree.nex"), invert = TRUE, value = TRUE), "tree.nex")
tree <- read.tree("tree.nwk")
n <- 48
breed <- rep(tree$tip.label, 3)
samples <- data.frame(
  sample_id = paste0("s", 1:n), age = round(runif(n, 1, 14), 1), sex = sample(c("female", "male"), n, TRUE),
  batch = sample(c("x", "y", "z"), n, TRUE), breed = breed, weight = round(20 * exp(0.4 * fastBM(tree))[breed], 1),
  lifespan = round((12 + fastBM(tree) + rnorm(16, 0, 0.5))[breed], 1))
betas <- t(sapply(1:10, function(i) round(plogis(
  i / 3 - 2 + 0.04 * (i %% 3) * samples$age + 0.1 * (i %% 5) * fastBM(tree)[breed] + rnorm(n, 0, 0.3)), 4)))
dimnames(betas) <- list(sprintf("cg%08d", 1:10), samples$sample_id)
for (i in 6:10) betas[i, sample(n, 2 * (i - 5))] <- NA
save(samples, "samples", row.names = FALSE)
save(betas, "betas")

S <- vcv(tree)[breed, breed]
S <- S / mean(diag(S))
full <- y ~ age * weight + I(age / lifespan) + sex + batch
rows <- list()
for (cpg in rownames(betas)) {
  d <- cbind(samples, y = betas[cpg, ])
  own <- !is.na(d$y)
  d <- d[own, ]
  related <- function(h, model, method = "REML") {
    V <- h * S[own, own] + (1 - h) * diag(sum(own))
    do.call(gls, list(model, d, corSymm(V[lower.tri(V)], fixed = TRUE), method = method))
  }
  add <- function(method, table, ...) rows[[length(rows) + 1]] <<- data.frame(
    method, cpg, term = rownames(table)[-1], estimate = table[-1, 1], se = table[-1, 2], p = table[-1, 4], ...)
  compare <- function(a, b) as.numeric(2 * (logLik(a) - logLik(b)))
  fit <- lm(full, d)
  add("lm", coef(summary(fit)), lr = compare(fit, lm(y ~ age + sex, d)), extra = drop1(fit, test = "F")["batch", 6])
  add("gls", coef(summary(related(0.5, full))),
      lr = compare(related(0.5, full, "ML"), related(0.5, y ~ age + sex, "ML")), extra = NA)
  h <- optimize(function(h) logLik(related(h, full)), c(0, 0.99), maximum = TRUE)$maximum
  add("reml", coef(summary(related(h, full))), lr = NA, extra = h)
  profile <- boxcox(full, data = d, lambda = seq(-2, 2, 0.1), plotit = FALSE)
  e <- round(profile$x[which.max(profile$y)], 1)
  g <- exp(mean(log(d$y)))
  d$y <- if (e == 0) g * log(d$y / g) else g * ((d$y / g)^e - 1) / e
  add("boxcox", coef(summary(lm(full, d))), lr = compare(lm(full, d), lm(y ~ age + sex, d)), extra = e)
}
rows <- do.call(rbind, rows)
rows[4:8] <- signif(rows[4:8], 7)
save(rows, "ewas", row.names = FALSE)

# Older phytools stop at the first peak of the likelihood, so it is searched in ten stretches here, as newer ones do.
signal <- sapply(c("weight", "lifespan"), function(trait) {
  fit <- phylosig(tree, setNames(samples[1:16, trait], breed[1:16]), method = "lambda", test = TRUE)
  most <- max(vcv(tree)) / max(vcv(tree)[upper.tri(diag(16))])
  peaks <- sapply(1:10, function(i) unlist(optimize(fit$lik, most * c(i - 1, i) / 10, maximum = TRUE, tol = 1e-8)))
  best <- peaks[, which.max(peaks[2, ])]
  c(lambda = best[[1]], p = pchisq(2 * (best[[2]] - fit$logL0), 1, lower.tail = FALSE))
})
save(t(signal), "pagel")

genotypes <- matrix(rbinom(120 * 12, 2, runif(120, 0.2, 0.8)), 120, dimnames = list(paste0("rs", 1:120), paste0("s", 1:12)))
genotypes[sample(length(genotypes), 40)] <- NA
save(genotypes, "genotypes")
gower <- as.matrix(daisy(t(genotypes), "gower", warnType = FALSE))
save(signif(gower, 8), "gower")
save(signif(cophenetic(nj(gower)), 8), "joined")

methylation <- as.matrix(dist(t(betas))) / sqrt(nrow(betas))
tests <- lapply(list(methylation = methylation, age = as.matrix(dist(samples$age))), function(own) unlist(
  mantel.test(own, cophenetic(tree)[breed, breed], nperm = 99999, alternative = "greater")[c("z.stat", "p")]))
save(do.call(rbind, tests), "mantel")

profiles <- matrix(round(runif(30 * 4), 3), 30, dimnames = list(sprintf("cg%08d", 1:30), c("B", "T", "NK", "Mono")))
mixed <- round(pmin(pmax(profiles %*% cbind(c(.1, .2, .3, .4), c(0, 0, .3, .7), c(1, 0, 0, 0)) + rnorm(90, 0, 0.05), 0), 1), 3)
mixed <- cbind(mixed, round(runif(30), 3))
colnames(mixed) <- paste0("m", 1:4)
save(profiles, "cell_types")
save(mixed, "mixtures")
fractions <- t(apply(mixed, 2, function(y) {
  w <- solve.QP(crossprod(profiles), crossprod(profiles, y), cbind(1, diag(4)), c(1, rep(0, 4)), meq = 1)$solution
  rss <- sum((y - profiles %*% w)^2)
  c(w, pf((sum((y - mean(y))^2) - rss) / 3 / (rss / 26), 3, 26, lower.tail = FALSE))
}))
colnames(fractions) <- c(colnames(profiles), "cells_p")
save(fractions, "fractions")

at <- seq(2, 13, 1.1)
smooth <- function(span, degree) predict(loess(betas[2, ] ~ age, samples, span = span, degree = degree, surface = "direct"), data.frame(age = at))
save(data.frame(at, linear = smooth(0.7, 1), quadratic = smooth(0.75, 2)), "loess", row.names = FALSE)

# The lasso on whitened data, whose intercept is a column without a penalty.
d <- t(betas[1:5, ])
W <- solve(t(chol(0.5 * S + 0.5 * diag(n))))
one <- W %*% rep(1, n)
x <- resid(lm(W %*% d ~ 0 + one))
fit <- glmnet::glmnet(cbind(one, W %*% d), W %*% samples$age, intercept = FALSE, standardize = FALSE,
                      penalty.factor = c(0, sqrt(colMeans(x^2))), thresh = 1e-16, nlambda = 30, lambda.min.ratio = 0.01)
save(signif(t(as.matrix(fit$beta)), 8), "lasso", row.names = FALSE)
