//! Reads the images that messages name.

use entity::{SessionId, image, session};
use sea_orm::{ColumnTrait, Condition, DbErr, EntityTrait, QueryFilter, QuerySelect, QueryTrait};

use crate::Store;

impl Store {
    /// A child's images are stored under its parent, and so are those that a side task has inherited.
    pub async fn image(&self, session: SessionId, id: &str) -> Result<Option<image::Model>, DbErr> {
        let parent = session::Entity::find_by_id(session).select_only().column(session::Column::ParentSessionId);
        let owner = image::Column::SessionId;
        let owners = Condition::any().add(owner.eq(session)).add(owner.in_subquery(parent.into_query()));
        image::Entity::find().filter(owners).filter(image::Column::Id.eq(id)).one(&self.db).await
    }
}
