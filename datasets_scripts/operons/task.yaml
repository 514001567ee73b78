format: 1
name: operons
version: "1"
title: Operons of E. coli and H. volcanii
kind: pairs
label: a shared transcription unit
primary_metric: gain
controls: [position, distance_rule]
size: 2,693 pairs of neighbouring genes
licence: MIT (units and counts); the genomes are NCBI's
citation: Grünberger et al., Nanopore direct RNA sequencing; genomes from NCBI RefSeq.
redistributable: true
credits:
  - {what: the genomes, licence: "NCBI's, without restriction", citation: NCBI RefSeq, files: ["*GCF_*", "Hfxvol.fna"]}
  - {what: units and read counts, licence: MIT, citation: Grünberger et al., files: ["*tu_tables/*", "*counts_tables/*"]}
