format: 1
name: motif
version: "1"
title: Masked recovery of a family's conserved residues
kind: families
molecule: protein
label: the residue in a conserved column
primary_metric: motif_recovery
controls: [background, profile]
breakdowns: [family]
size: 5 generated families of 160 sequences
licence: Apache-2.0; the sequences are generated
citation: nullrow's own generator.
redistributable: true
default_config: synthetic
