//! Users and their bearer tokens. A token's secret is shown once and stored only as a hash.

use std::collections::HashSet;
use std::path::Path;

use chrono::Utc;
use entity::{token, user};
use protocol::Error;
use protocol::wire::{IssuedToken, Token, TokenId, User, UserId};
use sea_orm::ActiveValue::{NotSet, Set};
use sea_orm::{
    ActiveModelTrait, ColumnTrait, EntityTrait, JoinType, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect,
};
use sha2::{Digest, Sha256};

use crate::{Database, Transaction};

/// Marks the token that comes from the settings, so that the next start can replace it.
const CONFIGURED_LABEL: &str = "MIDCOURSE_TOKEN";
const MAX_NAME_CHARS: usize = 100;
const MAX_TOKENS_PER_USER: u64 = 1000;

/// The users of one store. Several processes can use them at once.
#[derive(Clone)]
pub struct Accounts {
    db: Database,
}

impl Accounts {
    #[doc(hidden)]
    pub fn new(db: Database) -> Self {
        Self { db }
    }

    /// Opens the accounts without claiming the store, so it works beside a running server.
    pub async fn open(data_dir: &Path, database_url: Option<&str>) -> Result<Self, Error> {
        Ok(Self::new(Database::open(data_dir, database_url).await?))
    }

    /// The first user, an admin named `admin`, who is made if missing.
    pub async fn ensure_admin(&self) -> Result<User, Error> {
        let transaction = self.db.begin_alone().await?;
        let admin = first_user(&transaction).await?;
        transaction.commit().await?;
        Ok(admin)
    }

    /// Makes `secret` the first user's configured token, in place of any earlier one.
    pub async fn configure_token(&self, secret: Option<&str>) -> Result<(), Error> {
        let transaction = self.db.begin_alone().await?;
        let admin = first_user(&transaction).await?;
        let mut stale = token::Entity::delete_many().filter(token::Column::Label.eq(CONFIGURED_LABEL));
        if let Some(secret) = secret {
            stale = stale.filter(token::Column::Hash.ne(hash(secret)));
            match token::Entity::find().filter(token::Column::Hash.eq(hash(secret))).one(&transaction).await? {
                None => drop(insert_token(&transaction, admin.id, CONFIGURED_LABEL, secret.to_owned()).await?),
                Some(token) if token.user_id == admin.id => {}
                Some(_) => return Err(Error::Conflict(format!("{CONFIGURED_LABEL} is already another user's token"))),
            }
        }
        stale.exec(&transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Adds a user, with a first token.
    pub async fn add_user(&self, name: &str, is_admin: bool) -> Result<IssuedToken, Error> {
        let name = checked("A user's name", name)?;
        let transaction = self.db.begin_alone().await?;
        first_user(&transaction).await?;
        if user::Entity::find().filter(user::Column::Name.eq(name)).one(&transaction).await?.is_some() {
            return Err(Error::Conflict(format!("There is already a user named {name:?}")));
        }
        let user = insert_user(&transaction, name, is_admin).await?;
        let token = insert_token(&transaction, user.id, "first token", new_secret()).await?;
        transaction.commit().await?;
        Ok(token)
    }

    /// Every user, oldest first.
    pub async fn users(&self) -> Result<Vec<User>, Error> {
        let users = user::Entity::find().order_by_asc(user::Column::Id).all(&self.db.reader).await?;
        Ok(users.into_iter().map(user_view).collect())
    }

    /// The token with this secret, and its user.
    pub async fn authenticate(&self, secret: &str) -> Result<Option<(TokenId, User)>, Error> {
        let owner = token::Entity::belongs_to(user::Entity).from(token::Column::UserId).to(user::Column::Id);
        let found = token::Entity::find()
            .filter(token::Column::Hash.eq(hash(secret)))
            .join(JoinType::InnerJoin, owner.into())
            .select_also(user::Entity)
            .one(&self.db.reader)
            .await?;
        Ok(found.and_then(|(token, user)| Some((token.id, user_view(user?)))))
    }

    /// A user's tokens, oldest first.
    pub async fn tokens(&self, user: UserId) -> Result<Vec<Token>, Error> {
        let tokens = token::Entity::find().filter(token::Column::UserId.eq(user)).order_by_asc(token::Column::Id);
        Ok(tokens.all(&self.db.reader).await?.into_iter().map(token_view).collect())
    }

    /// The ids of all tokens that have not been revoked.
    pub async fn token_ids(&self) -> Result<HashSet<TokenId>, Error> {
        let ids = token::Entity::find().select_only().column(token::Column::Id).into_tuple::<i64>();
        Ok(ids.all(&self.db.reader).await?.into_iter().map(TokenId).collect())
    }

    /// Gives a user one more token.
    pub async fn add_token(&self, user: UserId, label: Option<&str>) -> Result<IssuedToken, Error> {
        let label = checked("A token's label", label.unwrap_or("unnamed"))?;
        if label == CONFIGURED_LABEL {
            return Err(Error::Invalid(format!("The label {CONFIGURED_LABEL} is kept for the setting of that name")));
        }
        let transaction = self.db.begin_alone().await?;
        let held = token::Entity::find().filter(token::Column::UserId.eq(user)).count(&transaction).await?;
        if held >= MAX_TOKENS_PER_USER {
            return Err(Error::Limit(format!("A user can have {MAX_TOKENS_PER_USER} tokens. Revoke one first.")));
        }
        let token = insert_token(&transaction, user, label, new_secret()).await?;
        transaction.commit().await?;
        Ok(token)
    }

    /// Revokes a token. With an `owner`, any other user's token is not found.
    pub async fn revoke_token(&self, id: TokenId, owner: Option<UserId>) -> Result<Token, Error> {
        let transaction = self.db.begin_alone().await?;
        let token = token::Entity::find().filter(token::Column::Id.eq(id)).one(&transaction).await?;
        let token = token
            .filter(|token| owner.is_none_or(|owner| owner == token.user_id))
            .ok_or_else(|| Error::NotFound(format!("There is no token {id}")))?;
        token::Entity::delete_many().filter(token::Column::Id.eq(id)).exec(&transaction).await?;
        transaction.commit().await?;
        Ok(token_view(token))
    }
}

async fn first_user(transaction: &Transaction) -> Result<User, Error> {
    match user::Entity::find().order_by_asc(user::Column::Id).one(transaction).await? {
        Some(user) => Ok(user_view(user)),
        None => insert_user(transaction, "admin", true).await,
    }
}

async fn insert_user(transaction: &Transaction, name: &str, is_admin: bool) -> Result<User, Error> {
    let user =
        user::ActiveModel { id: NotSet, name: Set(name.into()), is_admin: Set(is_admin), created_at: Set(Utc::now()) };
    Ok(user_view(user.insert(transaction).await?))
}

async fn insert_token(
    transaction: &Transaction,
    user: UserId,
    label: &str,
    secret: String,
) -> Result<IssuedToken, Error> {
    let token = token::ActiveModel {
        id: NotSet,
        user_id: Set(user),
        hash: Set(hash(&secret)),
        label: Set(label.into()),
        created_at: Set(Utc::now()),
    };
    Ok(IssuedToken { details: token_view(token.insert(transaction).await?), token: secret })
}

fn checked<'a>(what: &str, text: &'a str) -> Result<&'a str, Error> {
    let (chars, text) = (text.chars().count(), text.trim());
    if text.is_empty() || chars > MAX_NAME_CHARS || text.contains(char::is_control) {
        return Err(Error::Invalid(format!("{what} must be 1 to {MAX_NAME_CHARS} characters on one line")));
    }
    Ok(text)
}

fn new_secret() -> String {
    format!("mc_{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>())
}

/// A fast hash is enough, since an issued secret has 256 random bits.
fn hash(secret: &str) -> String {
    format!("{:x}", Sha256::digest(secret))
}

fn user_view(user: user::Model) -> User {
    User { id: user.id, name: user.name, is_admin: user.is_admin }
}

fn token_view(token: token::Model) -> Token {
    Token { id: token.id, label: token.label, created_at: token.created_at }
}
