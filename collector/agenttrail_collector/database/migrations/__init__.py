"""The longer migrations of the store. Once released, none of them is edited."""
