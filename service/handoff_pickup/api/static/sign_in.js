// A link from another site arrives without the cookie, even in a browser that is signed in.
// A request from this page does carry it.
if (location.pathname !== "/sign-in") {
  const response = await fetch(new URL("/static/icon.svg", location.origin), { cache: "no-store" });
  if (response.ok) location.replace(location.pathname + location.search);
}
