format: 1
name: interactions
version: "1"
title: Protein interactions of E. coli
kind: pairs
label: an interaction found by the screen
primary_metric: auroc
controls: [position, distance_rule, degree]
size: 4 screens, about 26,000 interactions
licence: none declared
citation: Babu et al. 2017, Butland et al. 2005, Hu et al. 2009 and Rajagopala et al. 2014, as collected for CFdb.
redistributable: false
credits:
  - {what: the genomes, licence: "NCBI's, without restriction", citation: NCBI RefSeq, files: ["*GCF_*", "Hfxvol.fna"]}
  - {what: units and read counts, licence: MIT, citation: Grünberger et al., files: ["*tu_tables/*", "*counts_tables/*"]}
  - what: the screens
    licence: none declared
    citation: Babu et al. 2017; Butland et al. 2005; Hu et al. 2009; Rajagopala et al. 2014
    files: ["Babu2017*", "Butland2005*", "Hu2009*", "Rajagopala2014*"]
    withhold: labels
