//! Takes a user's images, and gives back those that messages name.

use bytes::Bytes;
use protocol::Error;
use protocol::content::Image;
use protocol::wire::grown::NewMessageWithImages;
use protocol::wire::{Sent, SessionId};
use workspace::images::{MAX_IMAGES, from_data_url};

use super::Client;

impl Client {
    /// The same as [`send`](Self::send), for a message that may have images.
    pub async fn send_with_images(&self, id: SessionId, message: NewMessageWithImages) -> Result<Sent, Error> {
        self.send_once(id, message).await.map(|(sent, _)| sent)
    }

    /// The media type and the bytes of an image in the `metadata.images` of one of the session's messages.
    pub async fn image(&self, id: SessionId, image_id: &str) -> Result<(String, Bytes), Error> {
        self.readable(id).await?;
        self.stored_image(id, image_id).await
    }

    pub(super) async fn stored_image(&self, id: SessionId, image_id: &str) -> Result<(String, Bytes), Error> {
        let row = self.services().store.image(id, image_id).await?;
        let row = row.ok_or_else(|| Error::NotFound(format!("Session {id} has no such image.")))?;
        Ok((row.media_type, row.data.into()))
    }
}

pub(super) async fn from_data_urls(urls: Vec<String>) -> Result<Vec<Image>, Error> {
    if urls.len() > MAX_IMAGES {
        return Err(Error::Invalid(format!("A message has at most {MAX_IMAGES} images.")));
    }
    let mut images = Vec::new();
    for (url, number) in urls.into_iter().zip(1..) {
        let image = tokio::task::spawn_blocking(move || from_data_url(&url)).await;
        let image = image.unwrap_or_else(|error| Err(error.to_string()));
        images.push(image.map_err(|cause| Error::Invalid(format!("Image {number} cannot be used: {cause}.")))?);
    }
    Ok(images)
}
