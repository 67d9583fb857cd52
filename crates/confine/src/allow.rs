//! Which hosts and addresses the proxy may reach. Nothing here touches the network.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::Error;

#[derive(PartialEq, Eq)]
pub enum Host {
    /// In lower case, with no final dot.
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
        if let Ok(address) = bare.parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let label =
            |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        (name.len() <= 253 && name.split('.').all(label)).then_some(Self::Name(name))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(out),
            Self::Address(address) => address.fmt(out),
        }
    }
}

/// Splits `host`, `host:port` or `[address]:port`. `None` if the port is no port.
pub fn split_port(text: &str) -> Option<(&str, Option<u16>)> {
    match text.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => Some((host, Some(port.parse().ok()?))),
        _ => Some((text, None)),
    }
}

struct Rule {
    host: Host,
    /// It stands for the names under `host`, and not for `host` itself.
    subdomains: bool,
    port: Option<u16>,
}

impl Rule {
    /// No port stands for all of them.
    fn admits(&self, host: &Host, port: Option<u16>) -> bool {
        let matches = match (&self.host, host) {
            (Host::Name(parent), Host::Name(name)) if self.subdomains => {
                name.strip_suffix(parent).is_some_and(|labels| labels.ends_with('.'))
            }
            _ => self.host == *host,
        };
        matches && (self.port.is_none() || self.port == port)
    }

    fn covers(&self, other: &Self) -> bool {
        if self.subdomains == other.subdomains && self.host == other.host {
            return self.port.is_none() || self.port == other.port;
        }
        self.subdomains && self.admits(&other.host, other.port)
    }
}

pub struct AllowList(Vec<Rule>);

impl AllowList {
    pub fn parse(rules: &[String]) -> Result<Self, Error> {
        let parse = |text: &str| {
            let (host, port) = split_port(text)?;
            let (host, subdomains) = host.strip_prefix("*.").map_or((host, false), |parent| (parent, true));
            let host = Host::parse(host).filter(|host| !subdomains || matches!(host, Host::Name(_)))?;
            Some(Rule { host, subdomains, port })
        };
        let invalid = |text| {
            Error::Invalid(format!(
                "network.allow: {text:?} is not a host name, `*.` and a name, or an IP address, each with an optional `:port`"
            ))
        };
        rules.iter().map(|text| parse(text).ok_or_else(|| invalid(text))).collect::<Result<_, _>>().map(Self)
    }

    pub fn admits(&self, host: &Host, port: u16) -> bool {
        self.0.iter().any(|rule| rule.admits(host, Some(port)))
    }

    /// Whether it admits all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|theirs| self.0.iter().any(|ours| ours.covers(theirs)))
    }

    /// Whether an admitted name may lead to `address`. Whoever runs its DNS must not be able to aim it at the host.
    pub fn admits_resolved(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        is_public(ip) || self.admits(&Host::Address(ip), address.port())
    }
}

fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address {
        IpAddr::V4(v4) => !matches!(
            v4.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18 | 19, ..]
        ),
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 lead to the IPv4 address within them. Teredo hides it.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
            [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(rules: &[&str]) -> AllowList {
        AllowList::parse(&rules.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap()
    }

    fn at(address: &str, port: u16) -> SocketAddr {
        (address.parse::<IpAddr>().unwrap(), port).into()
    }

    #[test]
    fn names_match_whole_labels() {
        let allowed = list(&["Example.com", "*.example.org", "example.net:443"]);
        let admits = |host, port| allowed.admits(&Host::parse(host).unwrap(), port);
        for host in ["example.com", "EXAMPLE.COM.", "a.example.org", "a.b.example.org", "example.net"] {
            assert!(admits(host, 443), "{host}");
        }
        for host in
            ["a.example.com", "badexample.com", "example.com.test", "example.org", "badexample.org", "203.0.113.1"]
        {
            assert!(!admits(host, 443), "{host}");
        }
        assert!(!admits("example.net", 22));
    }

    #[test]
    fn a_name_may_lead_only_to_public_addresses() {
        let allowed = list(&["example.com"]);
        let internal = "0.0.0.0 127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1 100.64.0.1 \
            100.127.0.1 192.0.0.8 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 fd12::1 ff02::1 \
            ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1:: 2001::1";
        for address in internal.split_whitespace() {
            assert!(!allowed.admits_resolved(at(address, 443)), "{address}");
        }
        for address in
            ["203.0.113.1", "172.32.0.1", "100.128.0.1", "2001:db8::1", "::ffff:203.0.113.1", "64:ff9b::203.0.113.1"]
        {
            assert!(allowed.admits_resolved(at(address, 443)), "{address}");
        }
    }

    #[test]
    fn a_listed_address_is_reachable_on_its_port_alone() {
        let allowed = list(&["10.0.0.5", "127.0.0.1:8080", "[::1]:8080", "fd00::1"]);
        for address in
            [at("10.0.0.5", 1), at("::ffff:10.0.0.5", 1), at("127.0.0.1", 8080), at("::1", 8080), at("fd00::1", 1)]
        {
            assert!(allowed.admits_resolved(address), "{address}");
        }
        for address in [at("10.0.0.6", 1), at("127.0.0.1", 22), at("::1", 22)] {
            assert!(!allowed.admits_resolved(address), "{address}");
        }
    }

    #[test]
    fn a_rule_that_is_no_host_is_named() {
        for rule in [
            "",
            "*",
            "https://example.com",
            "example.com/path",
            "a b",
            "*.10.0.0.1",
            "a.*.com",
            "a:99999",
            "10.0.0.0/8",
        ] {
            let Err(Error::Invalid(message)) = AllowList::parse(&[rule.into()]) else { panic!("{rule} was accepted") };
            assert!(message.contains(&format!("{rule:?}")));
        }
    }
}
