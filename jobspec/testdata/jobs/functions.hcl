# Functions whose result differs between runs or machines are tested through it.
job "functions" {
  task "t" {
    config {
      numbers = [abs(-2), ceil(1.2), floor("1.8"), log(8, 2), max(1, 2), min(1, 2), parseint("ff", 16), pow(2, 10), signum(-3)]
      strings = [
        chomp("a\n"), format("%05.1f|%-3s|%q|%[1]v|%%", 1.25, "a", "b"), formatlist("%s=%d", ["a", "b"], 1),
        indent(2, "a\nb"), join("-", ["a"], ["b"]), lower("A"), regex_replace("a1b22", "([0-9]+)", "<$1>"),
        replace("a/b/", "/b/", "x"), reverse("abc"), split(",", "a,,b"), strlen("né"), strrev("abc"), substr("abcd", 1, -1),
        title("a b"), trim("?a?", "?"), trimprefix("ab", "a"), trimspace(" a "), trimsuffix("ab", "b"), upper("a"),
        format("%s", "1e999999"),
      ]
      collections = [
        chunklist([1, 2, 3], 2), coalesce(null, "", "a"), coalescelist([], [1]), compact(["a", ""]), concat([1], ["a"]),
        contains(["a"], "a"), distinct([1, 2, 1]), element(["a", "b"], 3), flatten([[1], [[2]]]), index(["a", "b"], 1),
        keys({ b = 1, a = 2 }), length([1, 2]), lookup({ a = 1 }, "b", 2), merge({ a = 1 }, null, { a = 2, b = 3 }),
        range(1, 7, 2), setintersection([1, 2], [2, 3]), setproduct(["a", "b"], [1, 2]), setunion([2], [1]),
        slice([1, 2, 3], 1, 2), sort(["b", "a", 10]), values({ b = 1, a = 2 }), zipmap(["a"], [1]),
        [for n in [1, 2] : n if abs(n) > 1],
      ]
      encodings = [
        base64decode("YQ=="), base64encode("a"), csvdecode("a,b\n1,2\n"), jsondecode("{\"a\":[1,null]}"),
        jsonencode({ a = "<", b = [1.5] }), urlencode("a b&"), yamldecode("a: &x [1, yes, ~]\nb: *x\n"), yamlencode({ a = [1, "b"] }),
      ]
      times    = [formatdate("DD MMM YYYY hh:mm", "2024-02-29T13:04:05Z"), timeadd("2024-02-28T00:00:00Z", "25h")]
      hashes   = [md5("a"), sha1("a"), sha256("a"), sha512("a"), uuidv5("dns", "example.com")]
      random   = [strlen(uuidv4()), substr(bcrypt("a", 4), 0, 7), can(rsadecrypt("YQ==", "not a key"))]
      networks = [cidrhost("10.0.0.0/24", 5), cidrnetmask("10.0.0.0/12"), cidrsubnet("10.0.0.0/16", 8, 2), cidrsubnets("10.0.0.0/16", 4, 8)]
      types    = [convert("1", number), convert([2, 1, 2], set(string)), convert({ a = 1 }, object({ a = string })), try([][0], "b")]
      files = [
        file("testdata/files/greeting.txt"), filebase64("testdata/files/greeting.txt"), fileexists("testdata/files/none"),
        fileset("testdata/files", "**/*.conf"), basename(abspath("a/b")), dirname("a/b/c"), pathexpand("a/~"),
      ]
    }
  }
}
