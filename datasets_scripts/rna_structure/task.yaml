format: 1
name: rna_structure
version: "1"
title: RNA structure, three rungs from composition to base pairing
kind: structures
molecule: rna
label: secondary structure
primary_metric: rung3_families
controls: [composition]
breakdowns: [pilot, withdrawn]
size: 47 families, 6,364 nt
licence: MIT, as part of rna-structure-audit; Rfam is CC0
citation: Tower 2026, doi:10.5281/zenodo.21362717; the families are Rfam's.
redistributable: true
default_config: panel
credits:
  - {what: the panel, licence: "MIT; Rfam's sequences are CC0", citation: "Tower 2026; Rfam", files: ["rna_structure_audit*"]}
