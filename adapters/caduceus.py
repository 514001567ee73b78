"""Adapts Caduceus (Schiff et al. 2024). Its Mamba kernels run only on a CUDA GPU."""

from nullrow import CheckpointAdapter


class Caduceus(CheckpointAdapter):
    """Loads Caduceus checkpoints with the code in the authors' repos."""

    name = "caduceus"
    checkpoint = "kuleshov-group/caduceus-ph_seqlen-131k_d_model-256_n_layer-16"
    ids = ("kuleshov-group/caduceus*",)
    model_types = ("caduceus",)
    packages = ("mamba_ssm",)
    needs_cuda = True
    needs_remote_code = True
    advice = "Its code was written for transformers 4 and mamba-ssm 1.2 to 2.2."
