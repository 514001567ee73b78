"""This module lists the source files that the tasks `operons` and `interactions` share."""

from nullrow.tasks.sources import Source

_NCBI = "https://ftp.ncbi.nlm.nih.gov/genomes/all/GCF/000/005/845/GCF_000005845.2_ASM584v2"
_NANOPORE = (
    "https://raw.githubusercontent.com/felixgrunberger/Native_RNAseq_Microbes/821b0fc24d343a82e091db0cad510bdfc9c44026"
)


def _ncbi(name: str, sha256: str) -> Source:
    return Source(name, sha256, (f"{_NCBI}/{name}.gz",))


def nanopore(name: str, sha256: str) -> Source:
    """Return the source for one table of the Nanopore RNA sequencing study in `Native_RNAseq_Microbes`."""
    return Source(name, sha256, (f"{_NANOPORE}/tables/{name}",))


# These are the files for E. coli. Each key is the role under which a user would pass such a file: --with ROLE=FILE.
ECOLI = {
    "genes": _ncbi(
        "GCF_000005845.2_ASM584v2_genomic.gff", "5cc423caba7353aeceb2a0a4144ee8cfac2fa6d2f55f39b160dc1cf8971c5c58"
    ),
    "fasta": _ncbi(
        "GCF_000005845.2_ASM584v2_genomic.fna", "53bb6a51b6e92139ced1e38f74b7938781027c52200922ff03718c2237d23bb4"
    ),
    "units": nanopore("tu_tables/tu_ecoli.xlsx", "bda9042ff7172c57dd02e5d696ffead1ac9ebf172beac69e04d606a95fdee09f"),
    "expression": nanopore(
        "counts_tables/counts_ecoli.xlsx", "293bc9d8fe0e532f0265a2ed058d5766d7715cbe733a36c6c8ab69dba1a96813"
    ),
}
