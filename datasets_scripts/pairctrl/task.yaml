format: 1
name: pairctrl
version: "1"
title: PairCtrl, gene pairs with position held fixed
kind: pairs
label: an interaction, a shared operon or a regulated gene
primary_metric: auroc
controls: [position, distance_rule, degree]
size: 4 tasks; 1.78 million pairs in ppi_exp
licence: CC BY 4.0; RegulonDB's labels and hg19 are joined from your own copy
citation: PairCtrl (Tomar; doi 10.5281/zenodo.23605245), and the studies that its NOTICE names.
redistributable: false
default_config: ppi_exp
published_scores: {repo: tstomar/pairctrl, licence: CC BY 4.0, restricted_licence: CC BY-NC-SA 4.0}
credits:
  - {what: items and genes, licence: CC BY 4.0, citation: "Tomar, PairCtrl; tstomar/pairctrl", files: ["*.parquet"]}
  - {what: transcription units, licence: not to be redistributed, citation: RegulonDB, files: ["TUSet*", "GeneProductSet*"], withhold: labels}
  - {what: the human genome, licence: not redistributed, citation: Genome Reference Consortium, files: ["hg19*", "hg38*"], withhold: sequences}
