"""What ratescape raises and warns of."""


class InputError(ValueError):
    """The data or an option is not valid. The message says where, and what was expected."""


class FitWarning(UserWarning):
    """A fit has a result, but one to be read with care."""
