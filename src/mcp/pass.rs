//! A token for one process's life, from the data folder, so that a user's own server needs no setting up.

use actors::Accounts;
use anyhow::Result;

use super::seat::Seat;
use crate::settings::Settings;

pub struct Pass {
    pub token: String,
    accounts: Accounts,
    label: String,
}

impl Pass {
    /// Whoever can open the data folder could also run `midcourse token add`.
    pub async fn issue(settings: &Settings, seat: &Seat) -> Result<Self> {
        let accounts = Accounts::open(&settings.data_dir, settings.database_url.as_deref()).await?;
        let mut pass = Self { token: String::new(), accounts, label: format!("midcourse mcp {}", seat.id) };
        // That of an earlier process in this seat, if it was killed.
        pass.revoke().await?;
        pass.token = pass.accounts.add_token(pass.accounts.ensure_admin().await?.id, Some(&pass.label)).await?.token;
        Ok(pass)
    }

    pub async fn revoke(&self) -> Result<()> {
        let tokens = self.accounts.tokens(self.accounts.ensure_admin().await?.id).await?;
        for token in tokens.iter().filter(|token| token.label == self.label) {
            self.accounts.revoke_token(token.id, None).await?;
        }
        Ok(())
    }
}
