//! The editor's content blocks as a prompt.

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use drover_protocol::session::prompt::{Attachment, PromptInput};
use serde_json::Value;

pub fn from_blocks(blocks: Vec<ContentBlock>) -> PromptInput {
    let mut texts = Vec::new();
    let mut attachments = Vec::new();
    for block in blocks {
        match block {
            ContentBlock::Text(text) => texts.push(text.text),
            ContentBlock::ResourceLink(link) => texts.push(link.uri),
            ContentBlock::Image(image) => {
                attachments.push(Attachment {
                    name: "image".into(),
                    image_type: Some(image.mime_type),
                    data: image.data,
                });
            }
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => {
                    texts.push(format!("<file uri={}>\n{}\n</file>", Value::from(file.uri), file.text));
                }
                EmbeddedResourceResource::BlobResourceContents(file) => {
                    let name = file.uri.rsplit('/').next().unwrap_or("file").to_owned();
                    attachments.push(Attachment { name, image_type: None, data: file.blob });
                }
                _ => {}
            },
            // `initialize` tells the editor not to send other kinds.
            _ => {}
        }
    }
    PromptInput { text: texts.join("\n"), attachments }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_files_and_links_become_text_and_the_rest_is_attached() {
        let blocks = json!([
            {"type": "text", "text": "Look."},
            {"type": "resource_link", "name": "a", "uri": "file:///a"},
            {"type": "resource", "resource": {"uri": "file:///\"b", "text": "B"}},
            {"type": "resource", "resource": {"uri": "file:///dir/c.pdf", "blob": "Qw=="}},
            {"type": "image", "mimeType": "image/png", "data": "RA=="},
        ]);
        let prompt = from_blocks(serde_json::from_value(blocks).unwrap());
        assert_eq!(prompt.text, "Look.\nfile:///a\n<file uri=\"file:///\\\"b\">\nB\n</file>");
        let attached: Vec<_> =
            prompt.attachments.iter().map(|it| (&*it.name, it.image_type.as_deref(), &*it.data)).collect();
        assert_eq!(attached, [("c.pdf", None, "Qw=="), ("image", Some("image/png"), "RA==")]);
    }
}
