format: 1
name: flip2
version: "1"
title: FLIP2, protein fitness under distribution shift
kind: sequences
molecule: protein
label: target, each data set's own measure
primary_metric: spearman
controls: [length, composition, tuned_composition, nearest_neighbour]
size: 16 splits of 7 data sets
licence: CC BY 4.0
citation: FLIP2 (Zenodo record 18433203), and the study behind each data set; Rhomax is from Inoue et al. 2021.
redistributable: true
credits:
  - {what: the splits, licence: CC BY 4.0, citation: "FLIP2, Zenodo record 18433203, and each set's study", files: ["*.csv"]}
  - {what: Rhomax's wild types, licence: "as in dina-lab3D/OpsiGen", citation: "Inoue et al. 2021; OpsiGen", files: ["*opsigen*"]}
