"use strict";(self.rspackChunksmlab_lab=self.rspackChunksmlab_lab||[]).push([[740],{208(e,r,t){var a=t(601),n=t.n(a),o=t(314),s=(t.n(o))()(n());s.push([e.id,`.smlab-sidebar {
  min-width: var(--jp-sidebar-min-width);
  padding: 0 12px 12px;
  overflow-y: auto;
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
  font-variant-numeric: tabular-nums;
}

.smlab-sidebar h2 {
  margin: 0 -12px 12px;
  padding: 8px 12px;
  border-bottom: var(--jp-border-width) solid var(--jp-border-color2);
  font-size: var(--jp-ui-font-size0);
  letter-spacing: 1px;
}

.smlab-sidebar :is(h3, p) {
  margin: 0 0 4px;
  overflow-wrap: anywhere;
}

.smlab-sidebar-note {
  color: var(--jp-ui-font-color2);
}

.smlab-sidebar .smlab-sidebar-clock {
  margin: 10px 0;
  font-size: var(--jp-ui-font-size3);
}

.smlab-sidebar-buttons {
  display: flex;
  gap: 6px;
  margin-bottom: 12px;
}

.smlab-sidebar .smlab-sidebar-buttons button {
  flex: 1;
  border: 1px solid var(--jp-border-color2);
  border-radius: 6px;
  cursor: pointer;
}

.smlab-sidebar .smlab-sidebar-buttons .jp-mod-accept {
  background: #1a75b0;
  color: #fff;
}

.smlab-sidebar .smlab-sidebar-buttons :not(.jp-mod-accept) {
  background: none;
  color: inherit;
}

.smlab-sidebar-error {
  color: var(--jp-error-color1);
}

.smlab-sidebar-agents button {
  display: flex;
  align-items: center;
  gap: 8px;
  width: 100%;
  padding: 3px 4px;
  border: 0;
  background: none;
  color: inherit;
  font: inherit;
  text-align: left;
  cursor: pointer;
}

.smlab-sidebar-agents button:hover {
  background: var(--jp-layout-color2);
}

.smlab-sidebar-agents button::before {
  content: "";
  flex: none;
  width: 9px;
  height: 9px;
  border-radius: 50%;
  background: var(--smlab-state);
}

.smlab-sidebar-agents span:first-child {
  flex: 1;
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: nowrap;
}
`,""]),t.d(r,{},{A:s})},314(e){e.exports=function(e){var r=[];return r.toString=function(){return this.map(function(r){var t="",a=void 0!==r[5];return r[4]&&(t+="@supports (".concat(r[4],") {")),r[2]&&(t+="@media ".concat(r[2]," {")),a&&(t+="@layer".concat(r[5].length>0?" ".concat(r[5]):""," {")),t+=e(r),a&&(t+="}"),r[2]&&(t+="}"),r[4]&&(t+="}"),t}).join("")},r.i=function(e,t,a,n,o){"string"==typeof e&&(e=[[null,e,void 0]]);var s={};if(a)for(var i=0;i<this.length;i++){var c=this[i][0];null!=c&&(s[c]=!0)}for(var l=0;l<e.length;l++){var p=[].concat(e[l]);a&&s[p[0]]||(void 0!==o&&(void 0===p[5]||(p[1]="@layer".concat(p[5].length>0?" ".concat(p[5]):""," {").concat(p[1],"}")),p[5]=o),t&&(p[2]&&(p[1]="@media ".concat(p[2]," {").concat(p[1],"}")),p[2]=t),n&&(p[4]?(p[1]="@supports (".concat(p[4],") {").concat(p[1],"}"),p[4]=n):p[4]="".concat(n)),r.push(p))}},r}},601(e){e.exports=function(e){return e[1]}},511(e,r,t){t.r(r);var a=t(72),n=t.n(a),o=t(825),s=t.n(o),i=t(659),c=t.n(i),l=t(56),p=t.n(l),d=t(540),u=t.n(d),b=t(113),f=t.n(b),m=t(208),v={};v.styleTagTransform=f(),v.setAttributes=p(),v.insert=c().bind(null,"head"),v.domAPI=s(),v.insertStyleElement=u(),n()(m.A,v);let h=m.A&&m.A.locals?m.A.locals:void 0;t.d(r,{},{default:h})},72(e){var r=[];function t(e){for(var t=-1,a=0;a<r.length;a++)if(r[a].identifier===e){t=a;break}return t}function a(e,a){for(var n={},o=[],s=0;s<e.length;s++){var i=e[s],c=a.base?i[0]+a.base:i[0],l=n[c]||0,p="".concat(c," ").concat(l);n[c]=l+1;var d=t(p),u={css:i[1],media:i[2],sourceMap:i[3],supports:i[4],layer:i[5]};if(-1!==d)r[d].references++,r[d].updater(u);else{var b=function(e,r){var t=r.domAPI(r);return t.update(e),function(r){r?(r.css!==e.css||r.media!==e.media||r.sourceMap!==e.sourceMap||r.supports!==e.supports||r.layer!==e.layer)&&t.update(e=r):t.remove()}}(u,a);a.byIndex=s,r.splice(s,0,{identifier:p,updater:b,references:1})}o.push(p)}return o}e.exports=function(e,n){var o=a(e=e||[],n=n||{});return function(e){e=e||[];for(var s=0;s<o.length;s++){var i=t(o[s]);r[i].references--}for(var c=a(e,n),l=0;l<o.length;l++){var p=t(o[l]);0===r[p].references&&(r[p].updater(),r.splice(p,1))}o=c}}},659(e){var r={};e.exports=function(e,t){var a=function(e){if(void 0===r[e]){var t=document.querySelector(e);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(e){t=null}r[e]=t}return r[e]}(e);if(!a)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");a.appendChild(t)}},540(e){e.exports=function(e){var r=document.createElement("style");return e.setAttributes(r,e.attributes),e.insert(r,e.options),r}},56(e,r,t){e.exports=function(e){var r=t.nc;r&&e.setAttribute("nonce",r)}},825(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var r=e.insertStyleElement(e);return{update:function(t){var a,n,o;a="",t.supports&&(a+="@supports (".concat(t.supports,") {")),t.media&&(a+="@media ".concat(t.media," {")),(n=void 0!==t.layer)&&(a+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),a+=t.css,n&&(a+="}"),t.media&&(a+="}"),t.supports&&(a+="}"),(o=t.sourceMap)&&"u">typeof btoa&&(a+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(o))))," */")),e.styleTagTransform(a,r,e.options)},remove:function(){var e;null===(e=r).parentNode||e.parentNode.removeChild(e)}}}},113(e){e.exports=function(e,r){if(r.styleSheet)r.styleSheet.cssText=e;else{for(;r.firstChild;)r.removeChild(r.firstChild);r.appendChild(document.createTextNode(e))}}}}]);