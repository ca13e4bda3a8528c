"""The paper's claims that compare one model with another."""
