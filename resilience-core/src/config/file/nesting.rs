//! Bounds the depth of TOML before a tree is built from it.
//!
//! The parser limits brackets and dotted keys each by themselves. Together they multiply, to a
//! tree so deep that to drop it overflows the stack.

use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use super::tree::MAX_DEPTH;

/// The offset where brackets and dots first nest deeper than [`MAX_DEPTH`].
pub(super) fn too_deep(text: &str) -> Option<usize> {
    // For each open bracket: what closes it, and the depth inside it.
    let mut open: Vec<(TokenKind, usize)> = Vec::new();
    let mut depth = 0;
    for token in Source::new(text).lex() {
        let kind = token.kind();
        match kind {
            TokenKind::Dot => depth += 1,
            TokenKind::LeftSquareBracket => {
                depth += 1;
                open.push((TokenKind::RightSquareBracket, depth));
            }
            TokenKind::LeftCurlyBracket => {
                depth += 1;
                open.push((TokenKind::RightCurlyBracket, depth));
            }
            _ if open.last().is_some_and(|(closer, _)| *closer == kind) => {
                depth = open.pop().map_or(0, |(_, inside)| inside - 1);
            }
            TokenKind::Comma | TokenKind::Newline => {
                depth = open.last().map_or(0, |(_, inside)| *inside);
            }
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Some(token.span().start());
        }
    }
    None
}
