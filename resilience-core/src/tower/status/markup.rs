//! HTML in which only our own literals are markup.

use std::fmt::{Display, Write};

use crate::base::text::escaped;

#[derive(Default)]
pub(super) struct Html(pub(super) String);

impl Html {
    pub(super) fn tag(&mut self, markup: &'static str) -> &mut Self {
        self.0 += markup;
        self
    }

    /// Safe in an element, and in an attribute between double quotes.
    pub(super) fn text(&mut self, text: impl Display) -> &mut Self {
        for character in escaped(&text.to_string()).chars() {
            match character {
                '<' | '>' | '&' | '"' | '\'' => _ = write!(self.0, "&#{};", u32::from(character)),
                _ => self.0.push(character),
            }
        }
        self
    }

    /// With what is between backticks as code.
    pub(super) fn sentence(&mut self, text: &str) -> &mut Self {
        for (at, part) in text.split('`').enumerate() {
            if at % 2 == 1 {
                self.tag("<code>").text(part).tag("</code>");
            } else {
                self.text(part);
            }
        }
        self
    }
}
