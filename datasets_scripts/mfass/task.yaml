format: 1
name: mfass
version: "1"
title: MFASS, variants that disrupt splicing
kind: variants
molecule: dna
label: strong_lof, a strong loss of exon inclusion
higher_label_is_damage: true
primary_metric: precision_at_capacity
capacity: 100
controls: [boundary_distance, length, gc, composition, tuned_composition, nearest_neighbour, kmer_position]
breakdowns: ["boundary_distance:0,3,11,31"]
size: 27,733 variants, 1,050 positive
licence: none declared
citation: Chong et al. 2019.
redistributable: false
default_config: all
ids_may_be_shared: true
credits:
  - {what: the assay, licence: none declared, citation: Chong et al. 2019, files: ["*snv_data_clean*"], withhold: labels}
  - {what: the pinned split, licence: "as in rewire-bio/rewire-benchmarks", citation: Rewire's benchmarks, files: ["*split-v2*"]}
  - {what: exons' genes, licence: "Ensembl's, without restriction", citation: Ensembl, files: ["exon_to_gene*"]}
