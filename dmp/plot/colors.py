"""The colours of every page. Motifs are cool, and discords warm."""

INK, MUTED, FAINT, RULE = "#1f2933", "#616e7c", "#9aa5b1", "#e9edf1"
SERIES, PROFILE = "#7b8794", "#243b6b"
MOTIFS = ("#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#7b61c4", "#a39500")
DISCORD = "#d55e00"
FONT = "system-ui, sans-serif"


def of_motif(rank: int) -> str:
    return MOTIFS[rank % len(MOTIFS)]
