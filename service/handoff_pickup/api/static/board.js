// Starts the board. Each module listens on the document, since an update may replace any element.
import "./ages.js";
import "./approval.js";
import "./copy.js";
import "./search.js";
import { startFollowing } from "./live.js";

startFollowing();
