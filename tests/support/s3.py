"""The least of an S3 client, with version 2 signatures."""

import base64
import email.utils
import hmac
import http.client

ACCESS_KEY, SECRET_KEY = "LABACCESSKEY", "labsecretlabsecret"


def connect(port):
    return http.client.HTTPConnection("127.0.0.1", int(port), timeout=120)


def request(connection, method, path, body=b""):
    """Returns the status, and the signature that it sent."""
    date = email.utils.formatdate(usegmt=True)
    digest = hmac.digest(SECRET_KEY.encode(), f"{method}\n\n\n{date}\n{path}".encode(), "sha1")
    signature = base64.b64encode(digest).decode()
    headers = {"Date": date, "Authorization": f"AWS {ACCESS_KEY}:{signature}"}
    connection.request(method, path, body, headers)
    reply = connection.getresponse()
    reply.read()
    return reply.status, signature
