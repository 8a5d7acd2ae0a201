import "./overlays.js";
import "./forms.js";
import "./widgets.js";
import "./profile-form.js";
