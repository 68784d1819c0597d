//! Where a request for a model goes, and with which headers.

use reqwest::Url;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use crate::format::Format;
use crate::{Api, Failure, Model};

/// `path` follows the model's URL.
pub(crate) fn address<F: Format>(model: &Model, path: &str) -> Result<(Url, HeaderMap), Failure> {
    let url = url::<F>(model, path)?;
    let headers = headers::<F>(model, &url)?;
    Ok((url, headers))
}

fn url<F: Format>(model: &Model, path: &str) -> Result<Url, Failure> {
    let mut url = Url::parse(&model.url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Failure::permanent(format!("The URL of the model \"{}\" is not an HTTP URL.", model.name)))?;
    let base = match url.path().trim_end_matches('/').trim_end_matches(F::PATH) {
        // Anthropic's own clients take a URL without the version.
        "" if model.api == Api::Anthropic => "/v1",
        base => base,
    };
    url.set_path(&format!("{base}{path}"));
    Ok(url)
}

fn headers<F: Format>(model: &Model, url: &Url) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let own = F::headers(url, model.key.as_deref().map(str::trim).filter(|key| !key.is_empty()));
    let own = own.iter().map(|(name, value)| (*name, value));
    for (name, value) in own.chain(model.headers.iter().map(|(name, value)| (name.as_str(), value))) {
        let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            let model = &model.name;
            return Err(Failure::permanent(format!(
                "The header {name} of the model \"{model}\" has a forbidden character."
            )));
        };
        value.set_sensitive(true);
        headers.insert(header, value);
    }
    Ok(headers)
}
