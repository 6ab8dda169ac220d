# Writes the fixtures of tests/formats/rds.rs into the working directory.
#
#   Rscript generate.R 4    with Matrix, SingleCellExperiment and SeuratObject 4
#   Rscript generate.R 5    with Matrix and SeuratObject 5
suppressPackageStartupMessages({
  library(Matrix)
  library(SeuratObject)
})

genes <- c("ACTB", "B2M", "CD3E", "CD14", "LYZ", "NKG7")
cells <- sprintf("AAACCTGA%02d-1", 1:12)
# For gene g and cell c, both from 0, the count is (3c + g²) mod 7.
dense_counts <- outer(0:5, 0:11, function(gene, cell) (3 * cell + gene^2) %% 7)
dimnames(dense_counts) <- list(genes, cells)
counts <- as(dense_counts, "CsparseMatrix")
labels <- data.frame(
  stage = factor(rep(c("late", "early", "mid"), 4), levels = c("mid", "late", "unused", "early")),
  donor = rep(c("d1", NA), each = 6),
  is_doublet = rep(c(TRUE, FALSE, NA, FALSE), 3),
  row.names = cells
)
umap <- matrix(c(1:12, -(1:12)) / 2, 12, dimnames = list(cells, c("UMAP_1", "UMAP_2")))
antibody_counts <- counts[1:2, ] * 10
rownames(antibody_counts) <- c("CD4-tag", "CD8-tag")

write_matrices <- function() {
  saveRDS(counts, "dgc.rds", compress = FALSE)
  saveRDS(counts, "dgc-version-2.rds", version = 2)
  saveRDS(counts, "dgc-bzip2.rds", compress = "bzip2")
  saveRDS(counts, "dgc-xz.rds", compress = "xz")
  triplets <- as(counts, "TsparseMatrix")
  for (name in c("i", "j", "x")) slot(triplets, name) <- rev(slot(triplets, name))
  saveRDS(triplets, "dgt.rds")
  saveRDS(as(counts, "RsparseMatrix"), "dgr.rds")
  saveRDS(as(counts, "unpackedMatrix"), "dge.rds")
  saveRDS(counts > 0, "lgc.rds")
  saveRDS(as(counts, "nMatrix"), "ngc.rds")
  saveRDS(t(counts), "transposed.rds")
  saveRDS(`dimnames<-`(t(dense_counts), list(paste0("w", 1:12), letters[1:6])), "arbitrary-names.rds")
  saveRDS(`storage.mode<-`(dense_counts, "integer"), "integer-matrix.rds")
  saveRDS(as.data.frame(dense_counts), "data-frame.rds")
  saveRDS(data.frame(gene = genes, dense_counts, row.names = NULL, check.names = FALSE), "gene-column.rds")
  save(genes, labels, counts, file = "workspace.RData")
  save(counts, antibody_counts, file = "two-matrices.rda")
  saveRDS(list(first = counts, second = counts), "list.rds")
  saveRDS(labels, "labels.rds")
  saveRDS(counts, "ascii.rds", ascii = TRUE)
}

write_data_frames <- function() {
  tibble <- data.frame(labels, barcode = cells, row.names = NULL)[12:1, ]
  rownames(tibble) <- NULL
  class(tibble) <- c("tbl_df", "tbl", "data.frame")
  saveRDS(tibble, "tibble.rds")
  saveRDS(S4Vectors::DataFrame(labels), "bioconductor-labels.rds")
  saveRDS(data.frame(labels, t(dense_counts), sin(umap)), "labeled-counts.rds")
  count_frame <- as.data.frame(dense_counts)
  save(count_frame, labels, file = "data-frames.RData")
  save(labels, umap, count_frame, file = "data-frames-and-embedding.RData")
  saveRDS(list(data = log1p(counts), umis = counts, umap = umap, cells = tibble), "analysis-list.rds")
  saveRDS(list("Antibody Capture" = antibody_counts, "Gene Expression" = counts), "feature-types.rds")
  experiment <- SummarizedExperiment::SummarizedExperiment(list(counts = count_frame), colData = labels)
  saveRDS(experiment, "data-frame-assay.rds")
}

write_experiments <- function() {
  suppressPackageStartupMessages(library(SingleCellExperiment))
  cell_data <- DataFrame(labels)
  cell_data$batch <- Rle(factor(c("b", "a"), levels = c("b", "a")), c(5, 7))
  cell_data$qc <- DataFrame(is_low = rep(c(TRUE, FALSE), 6))
  cell_data$date <- as.Date(rep(c("2000-02-29", "2023-12-31", "1969-01-01"), 4))
  cell_data$tissue <- iconv(rep(c("c\u00f4lon", "foie"), 6), "UTF-8", "latin1")
  # These are stored as a deferred string, a compact sequence and a wrapper.
  cell_data$plate <- as.character(rep(c(7L, 10L), 6))
  cell_data$position <- 1:12
  cell_data$dose <- sort(rep(c(0.5, 2), 6))
  identified_counts <- rbind(counts, antibody_counts)
  rownames(identified_counts) <- sprintf("ENSG%011d", 1:8)
  gene_data <- DataFrame(
    Symbol = c(genes, rownames(antibody_counts)),
    Type = rep(c("Gene Expression", "Antibody Capture"), c(6, 2))
  )
  saveRDS(SingleCellExperiment(
    list(logcounts = log1p(identified_counts), counts = identified_counts),
    colData = cell_data, rowData = gene_data, reducedDims = list(PCA = umap * 3, TSNE = umap * 2, UMAP = umap)
  ), "sce.rds")

  # The names are only in the container, and no assay is called counts.
  assays <- list(X = unname(log1p(dense_counts)), umis = unname(dense_counts))
  ranges <- GRanges("chr1", IRanges(1:6, width = 5, names = genes))
  saveRDS(SummarizedExperiment(assays, rowRanges = ranges, colData = labels), "ranged.rds")
  experiment <- SummarizedExperiment(list(dense_counts), colData = labels)
  # The reference class that held the assays before Bioconductor 3.10.
  assays_class <- setRefClass("ShallowListAssays", fields = list(data = "SimpleList"), where = globalenv())
  assays <- assays_class$new(data = SimpleList(unname(dense_counts)))
  # The class definition has 1 MB of code.
  rm(".refClassDef", envir = assays@.xData)
  attr(experiment, "assays") <- assays
  saveRDS(experiment, "reference-class.rds", compress = "xz")
  saveRDS(SummarizedExperiment(list(counts = DelayedArray::DelayedArray(dense_counts) + 1)), "delayed.rds")
}

add_analysis <- function(object) {
  object[["ADT"]] <- CreateAssayObject(antibody_counts)
  object[["umap"]] <- CreateDimReducObject(umap, key = "UMAP_", assay = "RNA")
  Idents(object) <- factor(rep(c("T", "B"), 6), levels = c("T", "B"))
  DefaultAssay(object) <- "ADT"
  object
}

write_seurat_4 <- function() {
  object <- add_analysis(CreateSeuratObject(counts, meta.data = labels))
  object@assays$RNA@data <- log1p(counts)
  object@assays$RNA@scale.data <- t(scale(t(dense_counts[1:3, ])))
  # Code precedes the labels, so that a miscounted reference would corrupt them.
  environment <- new.env(parent = globalenv())
  environment$self <- environment
  delayedAssign("promise", stop("unused"), eval.env = globalenv(), assign.env = environment)
  closure <- eval(quote(function(x, ...) for (i in x) if (i > 1) print(sum(i, ...)) else stats::median(i)), environment)
  object@assays$RNA@misc <- list(
    compiler::cmpfun(closure), y ~ x, sum, `if`, asNamespace("stats"), as.raw(1:3), 1i, new("externalptr"),
    expression(a + b), emptyenv(), baseenv()
  )
  attr(object@assays$RNA@misc[[2]], ".Environment") <- globalenv()
  object@assays <- rev(object@assays)
  object@meta.data <- object@meta.data[12:1, ]
  saveRDS(object, "seurat-4.rds", compress = FALSE)
  saveRDS(CreateSeuratObject(CreateAssayObject(data = log1p(counts)), meta.data = labels), "seurat-4-no-counts.rds")
}

write_seurat_5 <- function() {
  object <- add_analysis(CreateSeuratObject(counts, meta.data = labels))
  LayerData(object, assay = "RNA", layer = "data") <- log1p(counts)
  object[["RNA"]] <- split(object[["RNA"]], f = object$stage[, drop = TRUE])
  saveRDS(object, "seurat-5-split.rds")

  merged <- merge(CreateSeuratObject(counts[c(5, 2, 1, 3), 1:5]), CreateSeuratObject(counts[6:2, 6:12]))
  saveRDS(merged, "seurat-5-merged.rds")
  print(LayerData(JoinLayers(merged), "counts"))

  modalities <- list("Antibody Capture" = antibody_counts, "Gene Expression" = counts)
  saveRDS(CreateSeuratObject(modalities), "seurat-5-modalities.rds")

  # This has the class and the slots of the matrix that BPCells::open_matrix_dir returns.
  on_disk_class <- setClass("MatrixDir", representation(dir = "character", dim = "integer"))
  on_disk_object <- CreateSeuratObject(counts)
  on_disk_object@assays$RNA@layers$counts <- on_disk_class(dir = "counts", dim = dim(counts))
  saveRDS(on_disk_object, "seurat-5-on-disk.rds")
  saveRDS(counts, "dgc-zstd.rds", compress = "zstd")
}

if (commandArgs(trailingOnly = TRUE) == "5") {
  write_seurat_5()
} else {
  write_matrices()
  write_seurat_4()
  write_experiments()
  write_data_frames()
}
