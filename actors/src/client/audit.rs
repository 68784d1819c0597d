//! What an admin may read of other users' work. Nothing here changes it.

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use protocol::Error;
use protocol::wire::grown::ExecutionDetails;
use protocol::wire::{AuditPage, AuditQuery, MessagePage, MessageQuery, Session, SessionId, User};

use super::Client;

impl Client {
    /// Every user's executions, newest first.
    pub async fn audit_executions(&self, query: AuditQuery) -> Result<AuditPage, Error> {
        self.check_auditor()?;
        self.services().store.audit(query).await
    }

    /// Every user, oldest first.
    pub async fn audit_users(&self) -> Result<Vec<User>, Error> {
        self.check_auditor()?;
        self.runtime.accounts().users().await
    }

    /// Any user's session.
    pub async fn audit_session(&self, id: SessionId) -> Result<Session, Error> {
        self.check_auditor()?;
        Ok(Session::of(&self.services().store.session(id).await?.ok_or_else(|| Error::no_session(id))?))
    }

    /// A page of any user's transcript.
    pub async fn audit_messages(&self, id: SessionId, query: MessageQuery) -> Result<MessagePage, Error> {
        self.check_auditor()?;
        let store = &self.services().store;
        store.session(id).await?.ok_or_else(|| Error::no_session(id))?;
        self.message_page(id, &query).await
    }

    /// The executions of any user's session, as [`execution_pages`](Self::execution_pages) gives them.
    #[doc(hidden)]
    pub async fn audit_execution_pages(
        &self,
        id: SessionId,
    ) -> Result<impl Stream<Item = Result<Vec<ExecutionDetails>, Error>> + use<>, Error> {
        self.audit_session(id).await?;
        Ok(self.services().store.clone().executions(id).map_err(Error::from))
    }

    /// The media type and the bytes of an image in any user's transcript.
    pub async fn audit_image(&self, id: SessionId, image_id: &str) -> Result<(String, Bytes), Error> {
        self.check_auditor()?;
        self.stored_image(id, image_id).await
    }

    fn check_auditor(&self) -> Result<(), Error> {
        match self.user.is_admin {
            true => self.runtime.health(),
            false => Err(Error::Forbidden("Only an admin may read the audit.".into())),
        }
    }
}
