//! An HTTP/1.1 client that sends exactly the headers it is given, for a server that the caller has started.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

/// A reply whose status and headers have arrived, and whose body has not been read yet.
#[derive(Debug)]
pub struct Pending {
    /// Its status and headers, with no body yet.
    pub response: Response,
    stream: BufReader<TcpStream>,
}

/// A reply.
#[derive(Debug)]
pub struct Response {
    /// The status code.
    pub status: u16,
    /// The body.
    pub body: Vec<u8>,
    headers: Vec<String>,
}

impl Response {
    /// The value of the header with this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// Sends one request, such as `GET /path`, on a new connection.
///
/// # Errors
/// If the connection fails, or the reply is not HTTP.
pub fn request(server: SocketAddr, line: &str, headers: &[impl AsRef<str>], body: &str) -> io::Result<Pending> {
    let headers: String = headers.iter().flat_map(|header| [header.as_ref(), "\r\n"]).collect();
    let text = format!("{line} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
    let mut stream = BufReader::with_capacity(256 << 10, TcpStream::connect(server)?);
    stream.get_mut().write_all(text.as_bytes())?;
    let status = read_line(&mut stream)?.split(' ').nth(1).unwrap_or_default().parse().map_err(io::Error::other)?;
    let lines = std::iter::repeat_with(|| read_line(&mut stream));
    let headers = lines.take_while(|line| !line.as_ref().is_ok_and(String::is_empty)).collect::<Result<_, _>>()?;
    Ok(Pending { response: Response { status, body: Vec::new(), headers }, stream })
}

impl Pending {
    /// Reads the body into memory.
    ///
    /// # Errors
    /// If it is cut short.
    pub fn read(mut self) -> io::Result<Response> {
        let mut body = Vec::new();
        self.copy_to(&mut body)?;
        Ok(Response { body, ..self.response })
    }

    /// Streams the body to `out`, and gives its length.
    ///
    /// # Errors
    /// If it is cut short.
    pub fn copy_to(&mut self, out: &mut impl Write) -> io::Result<u64> {
        let mut copy = |stream: &mut BufReader<_>, len| match io::copy(&mut stream.take(len), out)? {
            copied if copied == len => Ok(len),
            _ => Err(io::Error::from(io::ErrorKind::UnexpectedEof)),
        };
        if let Some(len) = self.response.header("content-length") {
            return copy(&mut self.stream, len.parse().map_err(io::Error::other)?);
        }
        let mut total = 0;
        loop {
            let len = u64::from_str_radix(&read_line(&mut self.stream)?, 16).map_err(io::Error::other)?;
            total += copy(&mut self.stream, len)?;
            read_line(&mut self.stream)?;
            if len == 0 {
                return Ok(total);
            }
        }
    }
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    Ok(line.strip_suffix("\r\n").ok_or(io::ErrorKind::UnexpectedEof)?.to_owned())
}
