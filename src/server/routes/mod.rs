//! The REST routes. Each one hands its input to the runtime, which checks ownership and limits.

mod accounts;
mod audit;
mod catalog;
mod changes;
mod clients;
mod prompts;
mod sessions;
mod subagents;

use utoipa_actix_web::service_config::ServiceConfig;

/// Registers each route with the server and with the OpenAPI description at once.
pub fn configure(config: &mut ServiceConfig) {
    subagents::configure(config);
    changes::configure(config);
    sessions::configure(config);
    prompts::configure(config);
    catalog::configure(config);
    accounts::configure(config);
    audit::configure(config);
    clients::configure(config);
}
