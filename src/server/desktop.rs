//! Serves the embedded web desktop: precompressed, cached, and under a content security policy.

use actix_web::http::header::{self, AcceptEncoding, Encoding, EntityTag, IfNoneMatch};
use actix_web::web::{self, ServiceConfig};
use actix_web::{HttpMessage, HttpRequest, HttpResponse};
use rust_embed::{Embed, EmbeddedFile};

/// Nothing but the server's own files runs or loads, and no other page can frame this one. A stored image is fetched
/// with the token, and so is shown as a blob.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; font-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// The compressed copies that the build leaves beside a file, smallest first.
const COPIES: [(Encoding, &str); 2] = [(Encoding::brotli(), ".br"), (Encoding::gzip(), ".gz")];

#[derive(Embed)]
#[folder = "$OUT_DIR/desktop"]
struct Files;

/// One route for each file, so that any other path is the API's to refuse.
pub fn configure(config: &mut ServiceConfig) {
    for name in Files::iter().filter(|name| !COPIES.iter().any(|(_, suffix)| name.ends_with(suffix))) {
        let Some(file) = Files::get(&name) else { continue };
        let path = if name == "index.html" { "/".into() } else { format!("/{name}") };
        let serve = move |request: HttpRequest| std::future::ready(respond(&request, &name, file.clone()));
        config.service(web::resource(path).get(serve.clone()).head(serve));
    }
}

fn respond(request: &HttpRequest, name: &str, file: EmbeddedFile) -> HttpResponse {
    // Weak, since it stands for the compressed copies too.
    let tag = EntityTag::new_weak(file.metadata.sha256_hash()[..12].iter().map(|byte| format!("{byte:02x}")).collect());
    let unchanged =
        matches!(request.get_header(), Some(IfNoneMatch::Items(tags)) if tags.iter().any(|held| held.weak_eq(&tag)));
    // The name of an asset holds a hash of its content.
    let caching = if name.starts_with("assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };

    let mut response = if unchanged { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response
        .insert_header(header::ETag(tag))
        .insert_header((header::CACHE_CONTROL, caching))
        .insert_header((header::VARY, "Accept-Encoding"))
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header((header::X_FRAME_OPTIONS, "DENY"))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::REFERRER_POLICY, "no-referrer"));
    if unchanged {
        return response.finish();
    }
    response.content_type(file.metadata.mimetype());
    match compressed(request, name) {
        Some((encoding, copy)) => {
            response.insert_header((header::CONTENT_ENCODING, encoding.to_string())).body(copy.data)
        }
        None => response.body(file.data),
    }
}

fn compressed(request: &HttpRequest, name: &str) -> Option<(Encoding, EmbeddedFile)> {
    let accepted: AcceptEncoding = request.get_header()?;
    let mut usable = COPIES
        .into_iter()
        .filter(|(encoding, _)| accepted.negotiate([encoding].into_iter()).is_some_and(|chosen| chosen == *encoding));
    usable.find_map(|(encoding, suffix)| Some((encoding, Files::get(&format!("{name}{suffix}"))?)))
}
