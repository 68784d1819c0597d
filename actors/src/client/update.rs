//! Changes a session's title, permission level and model, and compacts its history.

use entity::session;
use llm::Models;
use protocol::Error;
use protocol::wire::grown::SessionPatchWithModel;
use protocol::wire::{ModelInfo, Session, SessionId};

use super::{Client, checked_title};
use crate::session::Command;

impl Client {
    /// A change of model is refused while the session has a run, and then nothing changes.
    pub async fn update_session_and_model(
        &self,
        id: SessionId,
        mut update: SessionPatchWithModel,
    ) -> Result<Session, Error> {
        self.runtime.health()?;
        let row = self.parent(id).await?;
        self.check_level(row.execution_mode, update.patch.permission_level)?;
        update.patch.title = update.patch.title.map(checked_title).transpose()?;
        if let Some(name) = &mut update.model_name {
            *name = known_model(&self.models_of(&row), Some(name.clone()))?;
        }
        self.command(id, |responder| Command::Update(update, responder)).await
    }

    #[doc(hidden)]
    pub async fn change_model(&self, id: SessionId, name: String) -> Result<Session, Error> {
        let mut update = SessionPatchWithModel::default();
        update.model_name = Some(name);
        self.update_session_and_model(id, update).await
    }

    /// Starts a run that only summarizes the older history, and returns at once.
    pub async fn compact(&self, id: SessionId) -> Result<Session, Error> {
        self.runtime.health()?;
        self.parent(id).await?;
        self.command(id, Command::Compact).await
    }

    /// The models that the session can change to.
    pub async fn session_models(&self, id: SessionId) -> Result<Vec<ModelInfo>, Error> {
        Ok(self.models_of(&self.readable(id).await?).list())
    }

    fn models_of(&self, row: &session::Model) -> Models {
        let services = self.services();
        services.session_settings.models(row.parent_session_id.unwrap_or(row.id), &services.models)
    }
}

/// No name means the default model.
pub(super) fn known_model(models: &Models, name: Option<String>) -> Result<String, Error> {
    match name.filter(|name| !name.is_empty()) {
        None => Ok(models.default_name().into()),
        Some(name) if models.find(&name).is_some() => Ok(name),
        Some(_) => {
            let known: Vec<_> = models.list().into_iter().map(|model| model.name).collect();
            Err(Error::Invalid(format!("There is no such model. Use one of: {}.", known.join(", "))))
        }
    }
}
