format: 1
name: ribosome_load
version: "1"
title: Mean ribosome load of 5' UTRs
kind: sequences
molecule: rna
label: mean ribosome load
primary_metric: mse
controls: [length, gc, composition, nearest_neighbour]
breakdowns: [gc, length]
size: 100,017 UTRs (designed); 3,002 (snv)
licence: unknown (designed); GPL-3.0 (snv)
citation: Sample et al. 2019.
redistributable: false
default_config: designed
ids_may_be_shared: true
credits:
  - {what: the designed library, licence: unknown, citation: "Sample et al. 2019; mRNABench", files: ["*mrl-sample-*"], withhold: labels}
  - {what: its variants, licence: GPL-3.0, citation: Sample et al. 2019, files: ["*snv_phenotype_log_diff*"], withhold: labels}
