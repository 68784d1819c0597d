//! Puts the bytes of images into a request, and checks those that an executor sends.

use std::sync::Arc;

use entity::run_error::Advice;
use llm::{Failure, FailureKind, Request};
use protocol::ToolOutput;
use protocol::content::Image;
use workspace::images::{MAX_IMAGES, prepare};

use super::RunContext;
use crate::journal::CommitSignal;

/// Anthropic takes 100 images, and 32 MB in all once they are base64. Gemini takes 20 MB.
const MAX_IMAGES_PER_REQUEST: usize = 100;
const MAX_BYTES_PER_REQUEST: usize = 12 << 20;

/// Loads the latest images of the history, as many as a request can hold.
pub(super) async fn load(
    run: &RunContext,
    request: &mut Arc<Request>,
    committed: &mut Option<CommitSignal>,
) -> Result<(), Failure> {
    let (mut images, mut bytes) = (Vec::<Image>::new(), 0);
    let contents = request.history.iter().filter_map(|entry| entry.content());
    for info in contents.flat_map(|content| &content.images).rev().take(MAX_IMAGES_PER_REQUEST) {
        bytes += info.bytes;
        if bytes > MAX_BYTES_PER_REQUEST {
            break;
        }
        if images.iter().any(|image| image.info.id == info.id) {
            continue;
        }
        // The image may be part of that very commit.
        if let Some(committed) = committed.take() {
            committed.wait().await;
        }
        let row = run.services.store.image(run.tree.root, &info.id).await.map_err(|error| {
            Failure::new(FailureKind::Permanent, format!("An image could not be read from the store: {error}"))
                .with_advice(Advice::TryAgain)
        })?;
        images.extend(row.map(|row| Image { info: info.clone(), data: row.data.into() }));
    }
    if !images.is_empty() {
        Arc::make_mut(request).images = images;
    }
    Ok(())
}

/// What an executor says of its images is not taken on trust, since they are stored by hash and served by type.
pub(super) async fn check(mut output: ToolOutput) -> ToolOutput {
    for (place, image) in std::mem::take(&mut output.images).into_iter().enumerate() {
        if place == MAX_IMAGES {
            output.text += &format!("\n[Images are left out: a result shows {MAX_IMAGES} at most.]");
            break;
        }
        let prepared = tokio::task::spawn_blocking(move || prepare(image.data.into())).await;
        match prepared.unwrap_or_else(|error| Err(error.to_string())) {
            Ok(image) => output.images.push(image),
            Err(cause) => output.text += &format!("\n[An image cannot be shown: {cause}.]"),
        }
    }
    output
}
