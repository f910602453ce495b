"""Code that no plain call names. A true refactor of it is proved, and a false one refuted."""

import pytest

pytestmark = pytest.mark.only("refactor")

SOURCE = """
    import enum
    import functools


    def clamped(most: int):
        def decorate(function):
            @functools.wraps(function)
            def wrapper(*args):
                return min(most, function(*args))
            return wrapper
        return decorate


    def scaler(factor: int):
        def scale(size: int):
            return size * factor
        return scale


    class Size(enum.Enum):
        SMALL = 1
        LARGE = 2

        def cups(self, people: int):
            return self.value * people


    class Row:
        def __init__(self, cells: list[str]):
            self.cells = cells

        def __getitem__(self, at: int):
            return self.cells[at]

        def __str__(self):
            return ",".join(self.cells)
    """
# Each name, its code, a true refactor and a false one.
EDITS = {
    "clamped": ("min(most, function(*args))", "min(function(*args), most)", "function(*args)"),
    "scaler": ("size * factor", "factor * size", "abs(size) * factor"),
    "Size.cups": ("self.value * people", "people * self.value", "self.value * (people or 1)"),
    "Row.__getitem__": ("self.cells[at]", "list(self.cells)[at]", "self.cells[abs(at)]"),
    "Row.__str__": ('",".join(self.cells)', '",".join([*self.cells])', '";".join(self.cells)'),
}


def edited(repo, which):
    repo.commit("Start", {"shop.py": SOURCE})
    for each in EDITS.values():
        repo.edit("shop.py", each[0], each[which])
    return repo.commit("Simplify").verify()


def test_closures_enums_and_special_methods_are_reached_with_no_test(repo):
    edited(repo, 1).expect("proved")


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.thorough
def test_each_false_refactor_of_them_is_found(repo, name):
    repo.commit("Start", {"shop.py": SOURCE}).edit("shop.py", *EDITS[name][::2])
    (found, *_) = repo.commit("Simplify").verify().json["differences"]
    assert (found["subject"], found["mark"]) == (f"shop.{name}", "unexplained")


@pytest.mark.thorough
def test_a_key_that_a_test_makes_is_written_into_the_input(repo):
    source = """
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.asymmetric import padding

        class Signer:
            def __init__(self, key):
                self._key = key

            def sign(self, text):
                return self._key.sign(text.encode(), padding.PKCS1v15(), hashes.SHA256())
        """
    test = """
        import pytest
        from cryptography.hazmat.primitives.asymmetric import rsa
        from signing import Signer

        @pytest.fixture
        def key():
            return rsa.generate_private_key(65537, 2048)

        def test_sign(key):
            assert len(Signer(key).sign("a b")) == 256
        """
    files = {"requirements.txt": "cryptography\n", "signing.py": source, "test_signing.py": test}
    repo.commit("Start", files).edit("signing.py", "text.encode()", "text.strip().encode()")
    repo.commit("Simplify").verify().expect("refuted")
