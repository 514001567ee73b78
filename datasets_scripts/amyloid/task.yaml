format: 1
name: amyloid
version: "1"
title: Amyloid-β nucleation, a deep mutational scan
kind: variants
molecule: protein
label: nucleation score
primary_metric: spearman
controls: [mutation_count, blosum62]
breakdowns: ["mutations:1,2,3,4,5"]
size: 16,066 variants
licence: MIT, as part of MAVE-NN
citation: Seuma et al. 2021; distributed with MAVE-NN (Tareen et al. 2022).
redistributable: true
credits:
  - {what: the scan, licence: MIT, citation: "Seuma et al. 2021; MAVE-NN (Tareen et al. 2022)", files: ["amyloid_data*"]}
