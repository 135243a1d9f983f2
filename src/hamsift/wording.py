"""Figures as people read them."""


def percent(probability: float) -> str:
    """Never rounded to a certainty that the model does not have."""
    if probability > 0.999 or probability < 0.001:
        return ">99.9%" if probability > 0.5 else "<0.1%"
    return f"{probability:.1%}"
