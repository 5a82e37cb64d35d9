// Starts the board. Each module listens on the document, since an update may replace any element.
import "./times.js";
import "./copy.js";
import "./decisions.js";
import "./search.js";
import { startFollowing } from "./live.js";

startFollowing();
