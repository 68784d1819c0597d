//! A token for one process's life, from the data folder, so that a user's own server needs no setting up.

use actors::Accounts;
use anyhow::Result;

use super::client_slot::ClientSlot;
use crate::settings::Settings;

pub struct TemporaryToken {
    pub token: String,
    accounts: Accounts,
    label: String,
}

impl TemporaryToken {
    /// Whoever can open the data folder could also run `midcourse token add`.
    pub async fn issue(settings: &Settings, slot: &ClientSlot) -> Result<Self> {
        let accounts = Accounts::open(&settings.data_dir, settings.database_url.as_deref()).await?;
        let mut temporary = Self { token: String::new(), accounts, label: format!("midcourse mcp {}", slot.id) };
        // That of an earlier process in this slot, if it was killed.
        temporary.revoke().await?;
        temporary.token = temporary
            .accounts
            .add_token(temporary.accounts.ensure_admin().await?.id, Some(&temporary.label))
            .await?
            .token;
        Ok(temporary)
    }

    pub async fn revoke(&self) -> Result<()> {
        let tokens = self.accounts.tokens(self.accounts.ensure_admin().await?.id).await?;
        for token in tokens.iter().filter(|token| token.label == self.label) {
            self.accounts.revoke_token(token.id, None).await?;
        }
        Ok(())
    }
}
