//! Turns an MCP tool's result into the text and images that a model is given.

use protocol::ToolOutput;
use protocol::content::Image;
use protocol::text::first_chars;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use crate::images::{self, MAX_IMAGES};

const MAX_CHARS: usize = 64_000;

pub(super) fn output(result: CallToolResult) -> ToolOutput {
    // Many servers give the same JSON as text too. Others give only a summary there.
    let is_in_text = |value: &Value| {
        let mut texts = result.content.iter().filter_map(|block| block.as_text());
        texts.any(|block| {
            serde_json::from_str::<Value>(&block.text).is_ok_and(|parsed| parsed == *value)
                || *value == json!({"result": block.text})
        })
    };
    let structured = result.structured_content.as_ref().filter(|value| !is_in_text(value)).map(Value::to_string);
    let mut images = Vec::new();
    let blocks = result.content.into_iter().map(|block| describe(block, &mut images));
    let mut text = blocks.chain(structured).collect::<Vec<_>>().join("\n");
    let kept = first_chars(&text, MAX_CHARS).len();
    if kept < text.len() {
        let notice = format!("\n[Truncated: {} more bytes are left out.]", text.len() - kept);
        text.replace_range(kept.., &notice);
    }
    ToolOutput { text, images, is_error: result.is_error == Some(true), ..ToolOutput::default() }
}

fn describe(block: ContentBlock, images: &mut Vec<Image>) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(_) if images.len() == MAX_IMAGES => {
            format!("[An image, left out: a result shows {MAX_IMAGES} at most.]")
        }
        ContentBlock::Image(block) => match images::from_base64(&block.data) {
            Ok(image) => images::caption(images.push_mut(image)),
            Err(cause) => format!("[An image that cannot be shown: {cause}.]"),
        },
        ContentBlock::ResourceLink(link) => format!("[A link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(block) => {
            let resource = json!(block.resource);
            let text = resource["text"].as_str().unwrap_or("[Binary, and cannot be shown.]");
            format!("[The resource {}]\n{text}", resource["uri"].as_str().unwrap_or_default())
        }
        _ => "[Content that is not text, and cannot be shown.]".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_are_passed_on_up_to_the_limit() {
        let png = images::tests::encoded(8, 6, image::ImageFormat::Png);
        let image = json!({"type": "image", "data": protocol::content::Base64(&png), "mimeType": "image/png"});
        let output = output(serde_json::from_value(json!({"content": vec![image; MAX_IMAGES + 1]})).unwrap());
        assert_eq!((output.images.len(), &*output.images[0].data), (MAX_IMAGES, &*png));
        assert!(output.text.starts_with("[An image, shown at 8×6") && output.text.ends_with("20 at most.]"));
    }

    #[test]
    fn every_kind_of_content_becomes_bounded_text() {
        let text = |text: &str| json!({"type": "text", "text": text});
        let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
        let resource = json!({"type": "resource", "resource": {"uri": "file:///a", "text": "Inside"}});
        let cut = format!("{}\n[Truncated: 6 more bytes are left out.]", "字".repeat(MAX_CHARS));
        for (result, expected) in [
            (
                json!({"content": [text("One"), image]}),
                "One\n[An image that cannot be shown: it is no PNG, JPEG, GIF or WebP image.]",
            ),
            (json!({"content": [resource]}), "[The resource file:///a]\nInside"),
            (json!({"content": [], "structuredContent": {"a": 1}}), r#"{"a":1}"#),
            (json!({"content": [text("Found")], "structuredContent": {"a": 1}}), "Found\n{\"a\":1}"),
            (json!({"content": [text("{ \"a\": 1 }")], "structuredContent": {"a": 1}}), "{ \"a\": 1 }"),
            (json!({"content": [text("Wrapped")], "structuredContent": {"result": "Wrapped"}}), "Wrapped"),
            (json!({"content": [text(&"字".repeat(MAX_CHARS + 2))]}), &cut),
        ] {
            assert_eq!(output(serde_json::from_value(result).unwrap()).text, expected);
        }
    }
}
