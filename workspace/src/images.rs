//! Checks an image, and scales it to what every provider takes.

use std::io::{Cursor, Read};

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use entity::image::Info;
use image::codecs::gif::GifDecoder;
use image::codecs::jpeg::JpegEncoder;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits};
use protocol::ToolOutput;
use protocol::content::Image;
use sha2::{Digest, Sha256};

/// Of one message or one tool result.
pub const MAX_IMAGES: usize = 20;
const MAX_FILE_BYTES: usize = 32 << 20;
const MAX_DECODED_BYTES: u64 = 256 << 20;
/// Anthropic's limit for a request with more than 20 images, and below OpenAI's.
const MAX_SIDE: u32 = 2_000;
/// Anthropic takes 5 MB of base64.
const MAX_BYTES: usize = 3 << 20;
const JPEG_QUALITIES: [u8; 2] = [85, 40];

/// Whether a file that starts with these bytes is a PNG, JPEG, GIF or WebP image.
pub(crate) fn is_image(start: &[u8]) -> bool {
    image::guess_format(start).is_ok_and(|format| format.reading_enabled())
}

/// An image that fits keeps its bytes. It blocks, and its error is the end of a sentence.
pub fn prepare(bytes: Vec<u8>) -> Result<Image, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("it is over {} MiB", MAX_FILE_BYTES >> 20));
    }
    let format = image::guess_format(&bytes).ok().filter(|format| format.reading_enabled());
    let format = format.ok_or("it is no PNG, JPEG, GIF or WebP image")?;
    let (data, format, (width, height)) = fit(bytes, format).map_err(|error| error.to_string())?;
    let id = Sha256::digest(&data).iter().map(|byte| format!("{byte:02x}")).collect();
    let info = Info { id, media_type: format.to_mime_type().into(), width, height, bytes: data.len() };
    Ok(Image { info, data: data.into() })
}

/// A file as the result of reading it.
pub(crate) fn read(file: impl Read) -> Result<ToolOutput, String> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    let image = prepare(bytes)?;
    Ok(ToolOutput { text: caption(&image), images: vec![image], ..ToolOutput::default() })
}

/// What stands for an image in a result's text.
pub(crate) fn caption(image: &Image) -> String {
    format!("[An image, shown at {}×{} pixels.]", image.info.width, image.info.height)
}

pub(crate) fn from_base64(text: &str) -> Result<Image, String> {
    let any_padding = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    // The `base64` command breaks its lines.
    let text: String = text.split_ascii_whitespace().collect();
    let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, any_padding).decode(text);
    prepare(bytes.map_err(|_| "it is not valid base64")?)
}

/// The bytes say what kind of image it is, whatever the URL does.
pub fn from_data_url(url: &str) -> Result<Image, String> {
    let is_base64 = |head: &str| head.starts_with("data:") && head.ends_with(";base64");
    match url.split_once(',') {
        Some((head, data)) if is_base64(&head.trim().to_lowercase()) => from_base64(data),
        _ => Err("it is no data URL such as data:image/png;base64,…".into()),
    }
}

fn fit(bytes: Vec<u8>, format: ImageFormat) -> ImageResult<(Vec<u8>, ImageFormat, (u32, u32))> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(&bytes), format);
    reader.limits(limits.clone());
    let mut decoder = reader.into_decoder()?;
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    // Decoded even if it fits: a provider refuses the whole request over one damaged image.
    let mut picture = DynamicImage::from_decoder(decoder)?;
    let is_large = picture.width().max(picture.height()) > MAX_SIDE;
    // OpenAI takes no animation.
    let is_animated = || GifDecoder::new(Cursor::new(&bytes)).is_ok_and(|gif| gif.into_frames().nth(1).is_some());
    if !is_large && bytes.len() <= MAX_BYTES && !(format == ImageFormat::Gif && is_animated()) {
        return Ok((bytes, format, (picture.width(), picture.height())));
    }

    if is_large {
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    picture.apply_orientation(orientation);
    let (size, mut encoded) = ((picture.width(), picture.height()), Vec::new());
    if format != ImageFormat::Jpeg {
        // Screenshots keep their text sharp this way.
        picture.write_to(Cursor::new(&mut encoded), ImageFormat::Png)?;
        if encoded.len() <= MAX_BYTES {
            return Ok((encoded, ImageFormat::Png, size));
        }
    }
    let picture = picture.into_rgb8();
    for quality in JPEG_QUALITIES {
        encoded.clear();
        picture.write_with_encoder(JpegEncoder::new_with_quality(&mut encoded, quality))?;
        if encoded.len() <= MAX_BYTES {
            break;
        }
    }
    Ok((encoded, ImageFormat::Jpeg, size))
}

#[cfg(test)]
pub(crate) mod tests {
    use protocol::content::DataUrl;

    use super::*;

    pub fn encoded(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
        let mut bytes = Vec::new();
        DynamicImage::new_rgb8(width, height).write_to(Cursor::new(&mut bytes), format).unwrap();
        bytes
    }

    #[test]
    fn an_image_that_fits_keeps_its_bytes_and_a_large_one_keeps_its_shape() {
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP] {
            let small = prepare(encoded(8, 6, format)).unwrap();
            assert_eq!((&*small.info.media_type, &*small.data), (format.to_mime_type(), &*encoded(8, 6, format)));
            assert_eq!(from_data_url(&DataUrl(&small).to_string()), Ok(small));
            let large = prepare(encoded(4_000, 20, format)).unwrap();
            assert_eq!((large.info.width, large.info.height), (2_000, 10));
            assert_eq!(image::load_from_memory(&large.data).unwrap().width(), 2_000);
        }
    }

    #[test]
    fn what_is_damaged_too_large_or_no_image_is_refused_with_the_cause() {
        let png = encoded(8, 6, ImageFormat::Png);
        assert!(prepare(png[..png.len() / 2].into()).is_err());
        let mut huge = encoded(8, 6, ImageFormat::Gif);
        huge[6..10].fill(0xff);
        assert!(prepare(huge).unwrap_err().to_lowercase().contains("limit"));
        assert!(prepare(b"<svg/>".into()).unwrap_err().contains("no PNG"));
        assert!(from_data_url("https://example.test/a.png").unwrap_err().contains("data URL"));
        assert!(from_data_url("data:image/png;base64,***").unwrap_err().contains("base64"));
    }
}
