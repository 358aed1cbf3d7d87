//! The values that the manifest spells as words.

use std::fmt;

/// An enum whose values the manifest spells as words.
pub(crate) trait Word: Copy + 'static {
    const ALL: &'static [Self];

    fn word(self) -> &'static str;
}

macro_rules! words {
    ($(#[$doc:meta])* $vis:vis $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        $vis enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl Word for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        /// Prints it as the manifest spells it.
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.word())
            }
        }
    };
}

words! {
    /// A part of the app's data that an export can include.
    pub Item {
        /// The settings, the agent's persona and its memories.
        Settings = "setting",
        /// The credentials, wherever they are.
        Keys = "key",
        /// The chats, and the defaults for new ones.
        Conversations = "conversations",
        /// The copilots and their memories.
        Copilots = "copilot",
    }
}

words! {
    /// Who refers to a resource.
    pub Scope {
        /// One chat and nothing else.
        Session = "session",
        /// Any mixture.
        Shared = "shared",
        /// No chat.
        Global = "global",
    }
}

words! {
    /// How the app stores a resource.
    pub Encoding {
        /// As the text itself.
        Utf8 = "utf8",
        /// As a base64 data URL.
        DataUrl = "data-url-base64",
    }
}

words! {
    /// What a resource is used for.
    pub Kind {
        /// A picture in a message.
        Image = "image",
        /// The text of an attached file.
        ParsedAttachment = "parsed-attachment",
        /// The original bytes of an attached file.
        RawAttachment = "raw-attachment",
        /// The text of a linked page.
        ParsedLink = "parsed-link",
        /// The full result of a tool call.
        ToolResult = "tool-result",
        /// The assistant's picture in one chat.
        Avatar = "avatar",
        /// A background, or a picture in the settings.
        Background = "background",
        /// A picture of a copilot.
        CopilotImage = "copilot-image",
    }
}

words! {
    /// What a [`Warning`](super::Warning) reports.
    pub WarningCode {
        /// A chat was left out.
        SessionReadFailed = "session-read-failed",
        /// A storage key has no content.
        ResourceReadFailed = "resource-read-failed",
        /// An attached file lives outside the app.
        ExternalResourceSkipped = "external-resource-skipped",
        /// An attachment was not indexed for retrieval.
        RagRebuildFailed = "rag-rebuild-failed",
    }
}

words! {
    /// What a [`Warning`](super::Warning) concerns.
    pub ItemType {
        /// A chat.
        Session = "session",
        /// An image or attachment.
        Resource = "resource",
    }
}

words! {
    /// The fields of [`Data`](super::Data).
    pub(crate) DataFile {
        Settings = "settings",
        Copilots = "copilots",
        SessionSettings = "sessionSettings",
    }
}

impl DataFile {
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Settings => "settings.json",
            Self::Copilots => "copilots.json",
            Self::SessionSettings => "session-settings.json",
        }
    }
}
