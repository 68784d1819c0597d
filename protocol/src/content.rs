//! What a model is given to read: text, images and the results of its calls.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use entity::image::Info;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::EncodedText;

/// A guess, used only for what no provider has counted.
pub const BYTES_PER_TOKEN: usize = 4;
/// Anthropic's figure, which is among the highest.
const PIXELS_PER_TOKEN: usize = 750;

/// A text and the images that come with it. It only names them, so that a history holds none of their bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Content {
    pub text: EncodedText,
    pub images: Vec<Info>,
}

/// One piece of content, as a request carries it.
#[derive(Debug, PartialEq)]
pub enum Part<'a> {
    Text(Cow<'a, EncodedText>),
    Image(&'a Image),
}

/// What a tool gave for one call.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    pub call_id: String,
    pub content: Content,
    pub is_error: bool,
}

/// An image that is small enough for any provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    #[serde(flatten)]
    pub info: Info,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub data: Bytes,
}

impl Content {
    /// The text, and then the images that are among `loaded`. Each of the others adds a note to the text.
    pub fn parts<'a>(&'a self, loaded: &'a [Image]) -> Vec<Part<'a>> {
        let (mut notes, mut parts) = (String::new(), Vec::new());
        for info in &self.images {
            match loaded.iter().find(|image| image.info.id == info.id) {
                Some(image) => parts.push(Part::Image(image)),
                None => notes += &note(info),
            }
        }
        let text = self.text.followed_by(&notes);
        if parts.is_empty() || !text.is_blank() {
            parts.insert(0, Part::Text(text));
        }
        parts
    }

    pub fn replace_images_with_notes(&mut self) {
        let notes: String = self.images.drain(..).map(|info| note(&info)).collect();
        self.text = self.text.followed_by(&notes).into_owned();
    }

    /// How much of a context it fills, as bytes of text.
    pub fn bytes(&self) -> usize {
        let pixels: usize = self.images.iter().map(|image| image.width as usize * image.height as usize).sum();
        self.text.len() + pixels / PIXELS_PER_TOKEN * BYTES_PER_TOKEN
    }
}

impl<T: AsRef<str>> From<T> for Content {
    fn from(text: T) -> Self {
        Self { text: text.into(), images: Vec::new() }
    }
}

/// Serializes bytes as base64, without a copy.
pub struct Base64<'a>(pub &'a [u8]);

/// Serializes an image as a data URL, without a copy.
pub struct DataUrl<'a>(pub &'a Image);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0, &BASE64_STANDARD))
    }
}

impl fmt::Display for DataUrl<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "data:{};base64,{}", self.0.info.media_type, Base64Display::new(&self.0.data, &BASE64_STANDARD))
    }
}

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn note(image: &Info) -> String {
    format!("\n[An image of {}×{} pixels is left out here, so you cannot see it.]", image.width, image.height)
}

fn to_base64<S: Serializer>(data: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    Base64(data).serialize(serializer)
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map(Bytes::from).map_err(serde::de::Error::custom)
}
