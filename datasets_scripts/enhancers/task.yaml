format: 1
name: enhancers
version: "1"
title: Enhancers and their target genes, by CRISPRi
kind: pairs
molecule: dna
label: whether the element regulates the gene
primary_metric: auroc
controls: [position, distance_rule]
size: 10,356 pairs (k562); 4,335 (cell_types)
licence: MIT; the genome is joined from your own copy
citation: the CRISPRi screens that each row names, as collected by the Engreitz lab.
redistributable: true
default_config: k562
credits:
  - {what: the K562 screens, licence: MIT, citation: "ENCODE-rE2G; EngreitzLab/CRISPR_comparison", files: ["EPCrisprBenchmark*"]}
  - what: screens in other cell types, and gene bounds
    licence: as in EngreitzLab/ABC-GWAS-Paper and broadinstitute/ABC-Enhancer-Gene-Prediction
    citation: Nasser et al. 2021; Fulco et al. 2019
    files: ["experimentalData*", "CollapsedGeneBounds*"]
  - {what: the human genome, licence: not redistributed, citation: Genome Reference Consortium, files: ["hg19*", "hg38*"], withhold: sequences}
