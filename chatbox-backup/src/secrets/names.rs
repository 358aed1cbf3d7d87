//! What the name of a field says about its value, in any spelling: `apiKey`, `API_KEY`, `x-api-key`, `apikey2`.

use pwarc_core::json::Json;

/// A name that contains one of these is the name of a credential.
const SECRET_STEMS: &str = "apikey accesskey privatekey secret passw passphrase passcode credential authoriz authoris \
    authentic cookie oauth bearer licens licenc signature connectionstring serviceaccount webhook username accesscode \
    activationcode invitecode recoverycode mnemonic 密钥 秘钥 密码 令牌";
/// So is a name that has one of these as a whole word.
const SECRET_WORDS: &str = "auth pass pwd pw pat jwt sig sas sk ak psk otp totp pin dsn cred creds cert certs \
    certificate pem login hmac salt sid";
/// Collections whose members are credentials more often than not, under names that their users choose.
const OPAQUE_WORDS: &str = "env envs envvars environment header headers query querystring";
const ADDRESS_WORDS: &str = "host hosts hostname url urls uri endpoint endpoints proxy proxies baseurl apihost base \
    address domain server origin gateway";
const COUNT_WORDS: &str = "max min budget limit count length window threshold used";
/// Words that name a part of an account, and not the service that the account is with.
const GENERIC_WORDS: &str = "api apikey apihost base baseurl access secret session client auth oauth refresh key keys \
    token host url uri endpoint server headers env region command args path password credentials custom default extra";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// A field's name, as lower-case words.
#[derive(Debug, Default)]
pub struct Name {
    words: Vec<String>,
    joined: String,
}

impl Name {
    /// Splits a name at every character that is no letter, and where the case changes, as in `apiKey` or `APIKey`.
    pub fn new(name: &str) -> Self {
        let letters: Vec<char> = name.chars().collect();
        let mut words: Vec<String> = Vec::new();
        for (index, letter) in letters.iter().enumerate().filter(|(_, letter)| letter.is_alphabetic()) {
            let before = index.checked_sub(1).map(|index| letters[index]).filter(|before| before.is_alphabetic());
            let lower_follows = letters.get(index + 1).is_some_and(|next| next.is_lowercase());
            let continues_word =
                before.is_some_and(|before| !letter.is_uppercase() || (before.is_uppercase() && !lower_follows));
            match words.last_mut() {
                Some(word) if continues_word => word.extend(letter.to_lowercase()),
                _ => words.push(letter.to_lowercase().collect()),
            }
        }
        Self { joined: words.concat(), words }
    }

    /// Whether the whole name is one of the space-separated `list`.
    pub fn is(&self, list: &str) -> bool {
        is_in(list, &self.joined)
    }

    /// Whether its last word is one of the space-separated `list`.
    pub fn ends_in(&self, list: &str) -> bool {
        self.words.last().is_some_and(|word| is_in(list, word))
    }

    fn has(&self, list: &str) -> bool {
        self.words.iter().any(|word| is_in(list, word))
    }

    /// Whether it sounds like the name of a credential.
    pub fn is_secret(&self) -> bool {
        let is_key = |word: &String| {
            let singular = word.trim_end_matches('s');
            (singular.ends_with("key") || singular.ends_with("token")) && singular != "hotkey"
        };
        self.words.iter().chain([&self.joined]).any(is_key)
            || self.has(SECRET_WORDS)
            || SECRET_STEMS.split(' ').any(|stem| self.joined.contains(stem))
    }

    /// Whether it names a number of model tokens, as `maxTokens` does, or another amount.
    pub fn is_count(&self) -> bool {
        self.has(COUNT_WORDS) || self.ends_in("tokens")
    }

    /// Whether a field of this name with this value is a credential.
    pub fn holds_secret(&self, value: &Json<'_>) -> bool {
        let harmless = match value {
            Json::Null | Json::Bool(_) => true,
            Json::Number(_) => self.is_count(),
            Json::String(text) => {
                let is_choice = text.spelling().len() <= 16 && text.spelling().bytes().all(|b| b.is_ascii_lowercase());
                self.is(
                    "useravatarkey defaultassistantavatarkey backgroundimagekey assistantavatarkey memorystatetoken",
                ) || text.spelling().starts_with("picture:")
                    || (self.ends_in("mode type method") && is_choice)
                    || (self.has(COUNT_WORDS) && text.spelling().parse::<u32>().is_ok())
            }
            _ => false,
        };
        !harmless && self.is_secret()
    }

    /// Whether a field of this name with this value is an environment or a set of headers.
    pub fn holds_opaque(&self, value: &Json<'_>) -> bool {
        !matches!(value, Json::Null | Json::Bool(_) | Json::Number(_)) && self.has(OPAQUE_WORDS)
    }

    /// Whether it names a host or a URL.
    pub fn is_address(&self) -> bool {
        self.ends_in(ADDRESS_WORDS)
    }

    /// Whether it names the path of a request.
    pub fn is_request_path(&self) -> bool {
        self.is("path apipath")
    }

    /// Whether it names the arguments of a program.
    pub fn is_arguments(&self) -> bool {
        self.ends_in("args arguments argv flags")
    }

    /// Whether it names a program.
    pub fn is_command(&self) -> bool {
        self.ends_in("command cmd commandline")
    }

    /// The service that it belongs to, as `claude` in `claudeApiKey` and `claudeApiHost`.
    pub fn owner(&self) -> Option<&str> {
        self.words.first().map(String::as_str).filter(|word| !is_in(GENERIC_WORDS, word))
    }
}
