format: 1
name: proteingym
version: "1.3"
title: ProteinGym substitution assays
kind: variants
molecule: protein
label: DMS_score, with DMS_score_bin as its binary form
primary_metric: spearman
compatibility_metrics: [ndcg_top_proteingym]
controls: [mutation_count, blosum62]
breakdowns: ["mutations:1,2,3,4,5"]
size: 217 assays, 2,465,767 variants
licence: MIT; each assay under its study's terms
citation: Notin et al. 2023, and the study behind each assay.
redistributable: true
credits:
  - {what: the assays, licence: "MIT; each assay under its study's terms", citation: "Notin et al. 2023, and each assay's study", files: ["*DMS_*"]}
