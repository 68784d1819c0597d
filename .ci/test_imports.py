"""Shows that imports.py sees each way of writing an import, and nothing else."""

import tempfile
import unittest
from pathlib import Path

from imports import circle, forbidden_dependencies

ROOT = "mod a; mod b; mod c {} pub use a::{One, Two as Second}; pub use a::inner::*; fn at_root() { a::work() }"
A = "use crate::b::B; pub mod inner { pub struct Globbed; }"


def steps_with(b):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"lib.rs": ROOT, "a.rs": A, "b.rs": b}.items():
            Path(folder, name).write_text(text)
        return circle(Path(folder, "lib.rs"))


class Imports(unittest.TestCase):
    def test_a_circle_is_found_however_it_is_written(self):
        for b in [
            "use crate::a::One;",
            "use crate::{c::{self, X}, a::{self as other}};",
            "use {std::fmt, crate::a};",
            "use super::a;",
            "mod deep { fn f() { super::super::a::work::<u8>(); } }",
            "use crate::One;",
            "use crate::Second;",
            "use crate::Globbed;",
            "use super::*; fn f(_: One) {}",
            "fn f() { crate::at_root(); }",
            "fn f<'x>(_: &'x str) { ('\"', crate::One, '\"'); }",
            "struct S { #[cfg(test)] x: u8, y: crate::One }",
            "#[cfg(not(test))] use crate::a;",
        ]:
            with self.subTest(b):
                self.assertTrue(steps_with(b))

    def test_comments_text_and_tests_make_no_circle(self):
        for b in [
            "/// [`crate::a`]\n/* crate::a */ use crate::c;",
            'const S: [&str; 2] = ["\\" crate::a", r#"" crate::a"#];',
            "#[cfg(test)] mod tests;",
            "#[cfg(all(test, unix))] mod tests { use crate::a; }",
            "#[cfg(test)] fn f<X, Y>() { crate::a::work(); }",
            "mod a {} mod deep { use super::a; }",
            "use super::*; pub(crate) fn f() {}",
        ]:
            with self.subTest(b):
                self.assertEqual(steps_with(b), [])

    def test_an_inner_crate_knows_neither_actix_nor_its_neighbours(self):
        dependencies = [
            {"name": "actix-rt", "kind": None},
            {"name": "actix", "kind": "dev"},
            {"name": "store", "kind": None, "path": "store"},
            {"name": "protocol", "kind": None, "path": "protocol"},
        ]
        self.assertEqual(forbidden_dependencies({"name": "llm", "dependencies": dependencies}), ["actix-rt", "store"])
        self.assertEqual(forbidden_dependencies({"name": "actors", "dependencies": dependencies}), [])


if __name__ == "__main__":
    unittest.main()
