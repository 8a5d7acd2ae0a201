import "./overlays.js";
import "./forms.js";
import "./widgets.js";
import "./profile-form.js";
import "./polling.js";
import "./inbox-list.js";
import "./inbox-keys.js";
import "./autonomy.js";
