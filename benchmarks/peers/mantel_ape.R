# ape's Mantel test between the distances that cpgtrace wrote and those on the tree.
folder <- commandArgs(TRUE)[1]
methylation <- as.matrix(read.csv(file.path(folder, "relate", "methylation_distances.csv"), row.names = 1))
breed <- read.csv(file.path(folder, "mantel.csv"))$breed
descent <- cophenetic(ape::read.tree(file.path(folder, "mantel.nwk")))[breed, breed]
test <- ape::mantel.test(methylation, descent, nperm = 10000, alternative = "greater")
write.csv(data.frame(z = test$z.stat, p = test$p), file.path(folder, "ape.csv"))
