"""A mock of a bucket on Google Cloud Storage."""

from urllib.parse import parse_qs, quote, urlsplit

from tests.support.servers import Reply, s3_error, send_range


def list_page(root, query):
    """Of two entries, so that every listing has several."""
    prefix, start = query.get("prefix", [""])[0], int(query.get("continuation-token", [0])[0])
    entries = set()
    for path in filter(lambda path: path.is_file(), root.rglob("*")):
        if (name := str(path.relative_to(root))).startswith(prefix):
            folder, slash, _ = name.removeprefix(prefix).partition("/")
            is_rolled_up = slash and "delimiter" in query
            entries.add(
                f"<CommonPrefixes><Prefix>{quote(prefix + folder)}/</Prefix></CommonPrefixes>"
                if is_rolled_up
                else f"<Contents><Key>{quote(name)}</Key></Contents>"
            )
    body = "<EncodingType>url</EncodingType>" + "".join(sorted(entries)[start : start + 2])
    if start + 2 < len(entries):
        body += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{start + 2}"
        body += "</NextContinuationToken>"
    return Reply(200, f"<ListBucketResult>{body}</ListBucketResult>".encode())


def bucket_in(root, tokens=None):
    """A file's time is its generation, and its ETag never changes."""

    def respond(request):
        query = parse_qs(urlsplit(request.target).query)
        if tokens is not None and request.headers.get("Authorization", "")[7:] not in tokens:
            return s3_error(401, "AuthenticationRequired")
        if request.path == "/data":
            return list_page(root, query)
        path = root / request.path.removeprefix("/data/")
        generation = str(path.stat().st_mtime_ns) if path.is_file() else None
        if generation is None or query.get("generation", [generation]) != [generation]:
            return s3_error(404, "NoSuchKey")
        reply = send_range(request, path.read_bytes())
        reply.headers["x-goog-generation"] = generation
        return reply

    return respond
